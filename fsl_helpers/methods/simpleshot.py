"""SimpleShot (Wang, Chao, Weinberger and van der Maaten, 2019)."""

from torch import Tensor

from fsl_helpers.methods.ops import l2_normalize
from fsl_helpers.methods.protonet import protonet
from fsl_helpers.methods.rows import accept_table_rows, map_rows


@accept_table_rows
def simpleshot(
    support: Tensor, support_labels: Tensor, query: Tensor, *, base_mean: Tensor | None = None
) -> Tensor:
    """The nearest prototype, on centred and L2-normalised features: (episodes, n_query, n_way)."""
    S, Q = (map_rows(l2_normalize, x, base_mean) for x in (support, query))
    return protonet(S, support_labels, Q)
