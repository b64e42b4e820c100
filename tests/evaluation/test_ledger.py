import json
import re
import shlex

import pytest

from fsl_helpers import UserError
from fsl_helpers.course.notebooks import find_lessons
from fsl_helpers.course.runner.baselines import build_baseline
from fsl_helpers.course.runner.execution import assign_parameters
from fsl_helpers.evaluation import load_recorded_comparison
from fsl_helpers.evaluation.ledger import build_ledger, format_interval, read_published_rows
from fsl_helpers.evaluation.records import Record, RecordedMetric

ACCURACY = "graph/mini-imagenet/wrn/graph_interpolation/1shot"  # 76.50 ± 0.23
ERROR = "vae/mnist/m1_m2/100labels"  # 3.33, with no interval


def record(value, key=ACCURACY, differences=(), seed=0, recipe=()):
    return Record(
        lesson="05",
        profile="paper",
        command="fewshot run 05",
        parameters={},
        seed=seed,
        data={},
        libraries={},
        device="cpu",
        seconds=1,
        differences=list(differences),
        recipe_differences=list(recipe),
        numbers={"score": RecordedMetric(value=value, ci95=0.2, count=100, answers={key: []})},
    )


def find_row(key, directory):
    return next(row for row in build_ledger(directory) if row.id == key)


@pytest.mark.parametrize(
    ("key", "value", "differences", "status"),
    [
        (ACCURACY, 76.21, [], "reproduced"),
        (ACCURACY, 76.18, [], "short"),
        (ACCURACY, 90.0, [], "reproduced"),
        (ACCURACY, 90.0, ["a smaller backbone"], "scaled"),
        (ERROR, 3.5, [], "reproduced"),
        (ERROR, 3.6, [], "short"),
        (ERROR, 1.0, [], "reproduced"),
    ],
)
def test_status(tmp_path, key, value, differences, status):
    assert find_row(key, tmp_path).status == "not_run"
    record(value, key, differences).write(tmp_path / "run.json")
    row = find_row(key, tmp_path)
    assert (row.status, row.measured, row.differences) == (status, value, differences)


@pytest.mark.parametrize(
    ("value", "differences", "status"),
    [(76.21, [], "replicated"), (76.18, [], "short"), (90.0, ["crop averaging"], "scaled")],
)
def test_status_with_our_own_training_recipe(tmp_path, value, differences, status):
    record(value, differences=differences, recipe=["300 epochs"]).write(tmp_path / "run.json")
    row = find_row(ACCURACY, tmp_path)
    assert (row.status, row.differences) == (status, ["300 epochs", *differences])


def test_a_replication_counts_before_a_stand_in_with_fewer_differences(tmp_path):
    record(99, differences=["another architecture"]).write(tmp_path / "a.json")
    record(77, recipe=["300 epochs", "SGD"]).write(tmp_path / "b.json")
    assert find_row(ACCURACY, tmp_path).measured == 77


def test_no_committed_measurement_answers_two_rows(checkout):
    paths = [path for path in checkout.glob("results/**/*.json") if path.parent.name != "baselines"]
    answers = [list(n.answers) for path in paths for n in Record.read(path).numbers.values()]
    assert max(map(len, answers)) == 1


def test_the_closest_protocol_counts_and_not_the_best_score(tmp_path):
    record(99, differences=["outside data"]).write(tmp_path / "a.json")
    record(50).write(tmp_path / "b.json")
    assert find_row(ACCURACY, tmp_path).measured == 50


@pytest.mark.parametrize(
    ("text", "message"), [("{", "not a record"), ("{}", "lesson"), ('{"format": 2}', "newer")]
)
def test_a_faulty_result_file_is_named(tmp_path, text, message):
    (tmp_path / "run.json").write_text(text)
    with pytest.raises(UserError, match=rf"run\.json .*{message}"):
        build_ledger(tmp_path)


def test_the_report_answers_every_published_id(fewshot):
    rows = json.loads(fewshot("report", "--json").stdout)
    assert [row["id"] for row in rows[:148]] == list(read_published_rows())
    assert len({row["id"] for row in rows}) == len(rows) > 148
    keys = {"id", "published", "measured", "ci95", "status", "differences", "command"}
    assert all(keys <= row.keys() for row in rows)
    assert all((row["measured"] is None) == (row["status"] == "not_run") for row in rows)
    assert next(row for row in rows if row["id"] == ERROR)["measured"] > 0
    assert ERROR in fewshot("report").stdout


def list_failures(baseline, run):
    return [str(finding) for finding in baseline.compare(run) if not finding.is_within_tolerance]


def test_a_baseline_admits_other_seeds_and_names_departures():
    baseline = build_baseline([record(v, seed=seed) for seed, v in enumerate((59.8, 60, 60.2))])
    assert list_failures(baseline, record(60.5)) == []
    assert list_failures(baseline, record(54)) == ["score is 54.00; expected 60.00 ± 1.00"]
    assert len(list_failures(baseline, record(62))) == 1
    renamed = record(60)
    renamed.numbers["other"] = renamed.numbers.pop("score")
    assert [text.split(";")[0] for text in list_failures(baseline, renamed)] == [
        "score was not measured",
        "other has no baseline",
    ]


@pytest.mark.parametrize("ci95", [0.196, None])
def test_a_metric_whose_seeds_agree_by_chance_gets_the_pooled_deviation(ci95):
    runs = [record(value, seed=seed) for seed, value in enumerate((58, 60, 62))]
    for run, value in zip(runs, (69.999, 70, 70.001), strict=True):
        run.numbers["score"].ci95 = ci95
        run.numbers["steady"] = run.numbers["score"].model_copy(update={"value": value})
    bands = build_baseline(runs).bands
    assert bands["score"].tolerance == pytest.approx(5 * 2)
    assert bands["steady"].tolerance == pytest.approx(5 * 2 / 2**0.5, abs=0.01)


def test_an_unchecked_number_has_no_band_and_never_departs():
    runs = [record(60), record(90)]
    for run in runs:
        run.numbers["score"].checked = False
    assert build_baseline(runs).bands == {}
    assert build_baseline([record(60), record(60.1)]).compare(runs[1]) == []


def test_added_runs_give_the_band_of_all_the_runs_unless_they_depart():
    runs = [record(value, seed=seed) for seed, value in enumerate((59, 60, 61, 62.5, 63))]
    first = build_baseline(runs[:3])
    assert build_baseline(runs[3:], first) == build_baseline(runs)
    with pytest.raises(UserError, match="without --add"):
        build_baseline([record(60), record(70)], first)


def test_the_results_page_is_current_and_gives_each_rows_command_and_cost(fewshot, checkout):
    page = fewshot("report", "--markdown").stdout
    stale = "Run: fewshot report --markdown > docs/results.md"
    assert page == (checkout / "docs" / "results.md").read_text(encoding="utf-8"), stale
    for row in build_ledger()[: len(read_published_rows())]:
        cost = " " if row.status == "not_run" else r"\d"
        assert re.search(rf"`{row.id}` .* \| `fewshot run [^`]+` \| {cost}", page), row.id


def test_every_command_of_the_ledger_has_valid_parameters():
    commands = {c for row in build_ledger() for c in (row.command, row.paper_command) if c}
    for command in commands:
        _, _, lesson, *words = shlex.split(command.replace("--profile", "-p profile"))
        parameters = dict(zip(words[1::3], words[2::3], strict=True))
        assert assign_parameters(find_lessons([lesson]), parameters)[0].keys() == parameters.keys()


def test_the_readmes_figures_are_the_ledgers(checkout):
    rows = build_ledger()
    known = {format_interval(r.measured, r.ci95) for r in rows}
    known |= {format_interval(r.published, r.published_ci95) for r in rows}
    known |= {format_interval(r.accuracy, r.ci95) for r in load_recorded_comparison().itertuples()}
    quoted = re.findall(r"\d+\.\d\d ± \d+\.\d\d", (checkout / "README.md").read_text("utf-8"))
    assert len(quoted) > 5
    assert set(quoted) <= known
