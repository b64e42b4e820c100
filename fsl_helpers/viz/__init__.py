"""Plotly figures and ipywidgets explorers. They draw their arguments, and read no file."""

from typing import TYPE_CHECKING

from fsl_helpers.utils.lazy import export_lazily

if TYPE_CHECKING:
    from fsl_helpers.viz.charts import (
        plot_bars,
        plot_class_proportions,
        plot_confusion,
        plot_curves,
        plot_estimates,
        plot_interval_coverage,
        plot_long_tail,
        plot_losses,
    )
    from fsl_helpers.viz.classes import (
        ClassCircle,
        plot_analogy_pictures,
        plot_hallucinated_features,
        plot_picture_rows,
    )
    from fsl_helpers.viz.display import describe_difference, show_message, show_table
    from fsl_helpers.viz.embeddings import plot_embeddings
    from fsl_helpers.viz.episodes import plot_episode, plot_episode_accuracies
    from fsl_helpers.viz.explorer import show_explorer
    from fsl_helpers.viz.generators import plot_generated_classes, plot_warp_fields
    from fsl_helpers.viz.graphs import (
        fit_class_projection,
        plot_adjacency,
        plot_graph_spectrum,
        plot_propagation,
    )
    from fsl_helpers.viz.images import (
        plot_error_curves,
        plot_image_grid,
        plot_latent_activity,
        plot_latent_space,
        plot_mixup_predictions,
    )
    from fsl_helpers.viz.items import plot_items, plot_reliability
    from fsl_helpers.viz.labelling_tool import show_labelling_tool
    from fsl_helpers.viz.regions import make_toy_support, plot_decision_regions
    from fsl_helpers.viz.text import plot_text_episode, plot_word_weights
else:
    __getattr__, __dir__, __all__ = export_lazily(__name__)
