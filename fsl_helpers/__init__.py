"""A course on learning from few labels: the package under the notebooks."""

from typing import TYPE_CHECKING

from fsl_helpers.utils.lazy import export_lazily

if TYPE_CHECKING:
    from fsl_helpers.data.bank import load_bank
    from fsl_helpers.encoders.items import embed_items, embed_names
    from fsl_helpers.errors import UserError
    from fsl_helpers.estimators.classifier import FewShotClassifier
    from fsl_helpers.estimators.semi_supervised import SemiSupervisedVAE
    from fsl_helpers.evaluation.comparison import compare_methods
    from fsl_helpers.evaluation.scoring import evaluate
    from fsl_helpers.methods import METHODS
else:
    __getattr__, __dir__, __all__ = export_lazily(__name__)
