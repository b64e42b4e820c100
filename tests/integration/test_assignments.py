"""Each assignment's model solution passes, a blank fails, and a mistake costs its own part."""

import pytest

from fsl_helpers.utils.paths import PROJECT_ROOT
from tests.support.assignments import SOLUTION, read_assignment, read_code_cells, run_cells

pytestmark = pytest.mark.slow

# assignment -> mistake -> (exercise cell id, correct source, incorrect source)
MISTAKES = {
    "1_prototypical_network": {
        "sampling with replacement": (
            "sample-episode",
            "torch.randperm(len(rows), generator=generator)[: shot + query]",
            "torch.randint(len(rows), (shot + query,), generator=generator)",
        ),
        "the package's prototypes": (
            "compute-prototypes",
            "return membership @",
            "from fsl_helpers import methods\n"
            "    return methods.compute_prototypes(support, support_labels)  # ",
        ),
        "embedding in training mode": ("embed-images", "encoder.eval()", "pass"),
    },
    "2_imbalanced_graphs": {
        "sorted queries": (
            "sample-episodes",
            "rng.permutation(query_count)",
            "np.arange(query_count)",
        ),
        "negative weights": ("build-graph", "cosines.clamp(min=0)", "cosines"),
        "a prior that accumulates in the logits": (
            "adapt-to-proportions",
            "counts = (logits + proportions.log())",
            "counts = (logits := logits + proportions.log())",
        ),
    },
    "3_vae_and_m2": {
        "the variance as the standard deviation": (
            "negative-elbo",
            "(log_var / 2).exp()",
            "log_var.exp()",
        ),
        "weights that underflow": (
            "estimate-log-likelihood",
            "logsumexp(dim=0)",
            "exp().sum(dim=0).log()",
        ),
        "the entropy's sign": ("unlabelled-loss", ".T + log_q", ".T - log_q"),
    },
    "4_hallucination": {
        "only the first hypernym": (
            "build-ancestor-matrix",
            "hypernyms[synset]",
            "hypernyms[synset][:1]",
        ),
        "c may equal d": ("hallucinate", "torch.randint(1, k,", "torch.randint(0, k,"),
        "uncentred targets": (
            "predict-class-means",
            "solve(system, means - origin)",
            "solve(system, means)",
        ),
    },
    "5_audit": {
        "groups that are not transitive": (
            "find-duplicate-groups",
            "return torch.tensor(",
            "return (unit @ unit.T >= threshold).int().argmax(dim=1)  # ",
        ),
        "one order for every episode": (
            "shuffle-queries",
            ".argsort(dim=1)",
            ".argsort(dim=1)[:1].expand_as(episodes.query_rows)",
        ),
        "an unpaired interval": (
            "compute-paired-interval",
            "differences.std()",
            "(first.var() + second.var()).sqrt()",
        ),
    },
}

# These train or run an experiment. Only the extended tests repeat them for each mistake.
SLOW_CHECKS = {
    "train-encoder-check",
    "fit-own-metric-check",
    "classify-robustly-check",
    "train-vae-check",
    "train-m2-check",
    "build-augmenter-check",
    "attribute-inflation-check",
}


@pytest.fixture(autouse=True)
def fixed_test_seed(monkeypatch):
    monkeypatch.setenv("FEWSHOT_TEST_SEED", "1")


def insert_mistakes(name, mistakes):
    cells = read_code_cells(name)
    for cell_id, correct, incorrect in mistakes:
        assert cells[cell_id].count(correct) == 1
        cells[cell_id] = cells[cell_id].replace(correct, incorrect)
    return cells


def assert_only_mistakes_fail(failures, mistakes):
    expected = {f"{cell_id}-check": AssertionError for cell_id, _, _ in mistakes}
    assert {cell_id: type(error) for cell_id, error in failures.items()} == expected


def test_every_assignment_has_mistakes():
    assert {path.stem for path in (PROJECT_ROOT / "assignments").glob("*.ipynb")} == set(MISTAKES)


@pytest.mark.parametrize("name", MISTAKES)
def test_points_are_80_automatic_and_20_written(name):
    totals = {"check": 0, "written": 0}
    for cell in read_assignment(name).cells:
        tags = cell.metadata.get("tags", [])
        for kind in totals.keys() & tags:
            totals[kind] += sum(int(tag[7:]) for tag in tags if tag.startswith("points:"))
    assert totals == {"check": 80, "written": 20}


@pytest.mark.parametrize("name", MISTAKES)
def test_model_solution_passes_every_check(name):
    assert run_cells(read_code_cells(name)) == {}


@pytest.mark.parametrize("name", MISTAKES)
def test_blank_fails_every_part(name):
    cells = read_code_cells(name)
    blank = {key: SOLUTION.sub("raise NotImplementedError", text) for key, text in cells.items()}
    expected = {f"{key}-check" for key in cells if blank[key] != cells[key]}
    assert set(run_cells(blank)) == expected


@pytest.mark.parametrize("name", MISTAKES)
def test_three_mistakes_fail_only_their_own_checks(name):
    mistakes = MISTAKES[name].values()
    assert_only_mistakes_fail(run_cells(insert_mistakes(name, mistakes), SLOW_CHECKS), mistakes)


@pytest.mark.extended
@pytest.mark.parametrize(
    ("name", "mistake"), [(name, mistake) for name in MISTAKES for mistake in MISTAKES[name]]
)
def test_one_mistake_fails_only_its_own_check(name, mistake):
    mistakes = [MISTAKES[name][mistake]]
    assert_only_mistakes_fail(run_cells(insert_mistakes(name, mistakes)), mistakes)
