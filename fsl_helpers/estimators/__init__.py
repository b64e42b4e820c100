"""scikit-learn estimators, calibration and the labelling workflow."""

from typing import TYPE_CHECKING

from fsl_helpers.utils.lazy import export_lazily

if TYPE_CHECKING:
    from fsl_helpers.estimators.audit import AccuracyInterval, AuditReport
    from fsl_helpers.estimators.classifier import FewShotClassifier, PredictionDetails
    from fsl_helpers.estimators.reliability import (
        CalibrationTrials,
        describe_accuracy,
        run_calibration_trials,
    )
    from fsl_helpers.estimators.semi_supervised import SemiSupervisedVAE
    from fsl_helpers.estimators.session import LabellingSession, Suggestion
else:
    __getattr__, __dir__, __all__ = export_lazily(__name__)
