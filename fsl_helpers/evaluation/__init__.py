"""Scoring, statistics, method comparison, low-shot benchmarks and the ledger."""

from typing import TYPE_CHECKING

from fsl_helpers.utils.lazy import export_lazily

if TYPE_CHECKING:
    from fsl_helpers.evaluation.base_statistics import estimate_base_covariance
    from fsl_helpers.evaluation.comparison import (
        Comparison,
        compare_methods,
        compute_paired_difference,
        grid_search,
    )
    from fsl_helpers.evaluation.comparison_tables import load_recorded_comparison, write_comparison
    from fsl_helpers.evaluation.ledger import (
        find_published_ids,
        get_published_errors,
        load_recorded_metrics,
    )
    from fsl_helpers.evaluation.long_tail_task import BASE_CLASS_SIZE, ENCODER_EPOCHS, Task
    from fsl_helpers.evaluation.low_shot import LOGIT_BIASES, MEASURES, Benchmark
    from fsl_helpers.evaluation.novel_classes import Problem
    from fsl_helpers.evaluation.scoring import evaluate, sample_episode
    from fsl_helpers.evaluation.search_grids import SEARCH_GRIDS
    from fsl_helpers.evaluation.statistics import Estimate, EvaluationResult, TrialEstimate
    from fsl_helpers.evaluation.stream import stream_accuracies
else:
    __getattr__, __dir__, __all__ = export_lazily(__name__)
