"""The lessons' parameters, experiments and exercises, and the tools that run and publish them."""

from typing import TYPE_CHECKING

from fsl_helpers.utils.lazy import export_lazily

if TYPE_CHECKING:
    from fsl_helpers.course.diagrams import show_diagram
    from fsl_helpers.course.downloads import show_download_button
    from fsl_helpers.course.exercises.checking import check_answer
    from fsl_helpers.course.exercises.harness import (
        assert_close,
        assert_same_output,
        run_hidden_test,
        run_visible_test,
    )
    from fsl_helpers.course.experiments.datasets import (
        check_protocol,
        ensure_validation_split,
        get_graph_paper_ids,
        load_lesson_articles,
        load_lesson_bank,
        load_lesson_images,
        load_lesson_long_tail,
    )
    from fsl_helpers.course.experiments.editing import check_head, replace_steps
    from fsl_helpers.course.experiments.generators import GeneratorExperiment
    from fsl_helpers.course.experiments.hallucination import (
        REPORTED_MEASURES,
        compare_trials,
        get_analogy_config,
        get_method_label,
        load_class_embeddings,
        load_class_synsets,
        load_fashion_examples,
        load_lesson_problem,
        load_photographed_examples,
        record_hallucination_results,
        show_hallucination_results,
        show_published_hallucination_table,
    )
    from fsl_helpers.course.experiments.knowledge import (
        KnowledgeExperiment,
        add_tuned_method,
        record_contrasts,
        show_recorded_contrasts,
    )
    from fsl_helpers.course.experiments.propagation import (
        find_extreme_episodes,
        plot_episode_propagation,
    )
    from fsl_helpers.course.experiments.semi_supervised import (
        SemiSupervisedExperiment,
        compute_error_rate,
        load_lesson_digits,
    )
    from fsl_helpers.course.experiments.transfer import (
        evaluate_maml_on_images,
        evaluate_pretrained_encoder,
    )
    from fsl_helpers.course.experiments.user_data import (
        UserDataExperiment,
        load_lesson_pile,
        load_lesson_table,
        read_lesson_collections,
    )
    from fsl_helpers.course.lesson import Lesson
    from fsl_helpers.course.parameters import (
        BackboneName,
        BenchmarkName,
        ImageDatasetName,
        LongTailDatasetName,
        LowShotDatasetName,
        PositiveIntList,
        Profile,
        ShotCounts,
        StringMapping,
        TrainingPreset,
    )
    from fsl_helpers.course.quizzes import show_quiz
    from fsl_helpers.course.results import (
        SCALES,
        get_metric_label,
        plot_metric_sweeps,
        show_ledger,
        show_metric_table,
    )
else:
    __getattr__, __dir__, __all__ = export_lazily(__name__)
