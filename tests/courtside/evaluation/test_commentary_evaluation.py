"""Tests of `courtside evaluate` on synthetic basketball games, against analytically derived scores."""

import json
import shutil
from pathlib import Path

import pytest
from pycocoevalcap.bleu.bleu import Bleu

from courtside.evaluation import evaluate_commentary
from courtside.evaluation.basketball.predicted_events import (
    PredictedEvent,
    build_predicted_event,
    compare_labels,
)
from courtside.evaluation.metrics.text_metrics import tokenize_captions
from courtside.hub.card_scores import find_scores
from courtside_core.records import Commentary
from courtside_core.video_writer import write_video
from courtside_core.writers.outputs import open_writers
from dataset_scripts.basketball.conversion.period_writer import write_periods
from dataset_scripts.basketball.nba_streaming import convert_nba_streaming
from dataset_scripts.basketball.periods import AnnotatedEvent, GamePeriod
from dataset_scripts.card import DatasetSource
from dataset_scripts.splits import SplitOptions
from modeling_nbastream.text.parser import parse_commentary
from modeling_nbastream.text.roster import Roster, RosterEntry
from tests.utils import scripted_commentator
from tests.utils.distributed import launch_processes
from tests.utils.tiny_commentator import build_tiny_commentator, generate_block_frames
from tests.utils.videos import write_numbered_video

LAYUP = "A. Ashdown makes a driving layup."
THREE = "B. Birchall misses a three-point jump shot. A. Ashdown grabs the defensive rebound."
FOUL = "C. Cedarson commits a personal foul."
DUNK = "A. Ashdown makes a dunk."
FIRST_PERIOD = [(10, 18, LAYUP), (16, 23, THREE), (130, 133, FOUL), (250, 258, DUNK)]
OVERTIME = [(5, 8, FOUL), (125, 128, FOUL)]
ROSTER = Roster(tuple(map(RosterEntry, ["Ada Ashdown", "Ben Birchall", "Cal Cedarson", "Cy Elm", "Eve Elm"])))
SOURCE = DatasetSource("nba-pbp", "Synthetic games", "basketball", "other", "Synthetic.", "None.")
# In order: a correct match within 2 s, a match within 2 s with the wrong player, a match that starts 3 s
# early, and a false positive. No prediction matches the true dunk.
PREDICTIONS = [
    (11, 18.5, 19, LAYUP),
    (16, 25, 26, THREE.replace("B. Birchall", "C. Cedarson")),
    (127, 133, 133, FOUL),
    (60, 65, 66, DUNK),
]


def write_dataset(directory, periods):
    """Write a dataset from (game, period number, video, events) tuples. Game 0011 is the test split."""
    game_periods = []
    for game, period_number, video, events in periods:
        path = directory / "videos" / video
        path.parent.mkdir(parents=True, exist_ok=True)
        script = write_numbered_video(path, times_s=[0, 150, 300]).with_suffix(".lines")
        script.write_text(json.dumps(json.loads(script.read_text() if script.exists() else "[]") + events))
        annotated_events = [AnnotatedEvent(*event, parse_commentary(event[2])) for event in events]
        game_periods.append(GamePeriod(game, period_number, path, None, ROSTER, annotated_events))
    write_periods(directory / "dataset", SOURCE, game_periods, splits=SplitOptions(test=["0011"]))
    return directory / "dataset"


@pytest.fixture(scope="module")
def games(tmp_path_factory):
    periods = [("0011", 1, "0011/Q1.mp4", FIRST_PERIOD), ("0011", 5, "0011/OT1.mp4", OVERTIME)]
    other_periods = [(game, 1, f"{game}/Q1.mp4", [(0, 5, DUNK), (9, 15, DUNK)]) for game in ("0022", "0033")]
    return write_dataset(tmp_path_factory.mktemp("games"), periods + other_periods)


@pytest.fixture(autouse=True)
def scripted_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scripted_commentator.install_scripted_commentator(monkeypatch.setattr)


@pytest.fixture
def evaluate_command(cli, games):
    return lambda *arguments: cli("evaluate", games, "--no-meteor", *arguments)


@pytest.fixture
def evaluated_systems(evaluate_command):
    def score_systems(*arguments):
        result = evaluate_command(*arguments, "--format", "json")
        assert result.code == 0, result.err
        return {system["name"]: system for system in json.loads(result.out)["systems"]}

    return score_systems


def get_values(system, section, part="scores"):
    return {metric: estimate["value"] for metric, estimate in system[part][section].items()}


def get_accuracies(system, section):
    return [get_values(system, section)[f"{label}_accuracy"] for label in ("event", "action", "identity")]


def write_predictions_file(name, predictions=PREDICTIONS, **extra_fields):
    keys = ("start_s", "end_s", "emitted_s", "text")
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(
        "".join(json.dumps(dict(zip(keys, row, strict=True)) | extra_fields) + "\n" for row in predictions)
    )
    return name


def test_evaluate_commentary_predictions_file_matches_formulas(evaluated_systems, caplog):
    systems = evaluated_systems("--predictions", write_predictions_file("mine.jsonl", game="0011", period=1))
    system = systems["mine"]
    assert "no events in 1 of the 2 scored videos (0011/OT1)" in caplog.text
    assert get_values(system, "timing") == pytest.approx(
        {
            "start_dt_s": (1 + 0 + 3) / 3,
            "end_dt_s": (0.5 + 2 + 0) / 3,
            "event_response": 300 / 6,
            "correct_response": 300 / 4,
            "event_response_close": 200 / 6,
            "correct_response_close": 200 / 4,
            "delay_s": (1 + 3 + 0) / 3,
        }
    )
    assert system["counts"] == {"timing": 4, "close_matches": 2, "all_events": 6}
    assert get_accuracies(system, "close_matches") == [100, 100, 50]
    assert get_accuracies(system, "all_events") == pytest.approx([300 / 6, 300 / 6, 200 / 6])
    texts = [
        dict(enumerate([text] for text in tokenize_captions(captions)))
        for captions in ([LAYUP, THREE], [LAYUP, PREDICTIONS[1][3]])
    ]
    assert get_values(system, "close_matches")["bleu_4"] == pytest.approx(
        100 * Bleu(4).compute_score(*texts, 0)[0][3]
    )
    low, high = system["scores"]["timing"]["event_response"]["interval"]
    assert low < 50 < high
    assert get_accuracies(systems["majority"], "true_windows") == [50, 50, 50]


def test_evaluate_commentary_two_systems_compares_common_events(evaluated_systems):
    other_predictions = [(16, 23, 23, THREE), (250, 258, 258, DUNK)]
    files = (
        "--predictions",
        write_predictions_file("mine.jsonl"),
        "--predictions",
        write_predictions_file("other.jsonl", other_predictions),
    )
    systems = evaluated_systems(*files, "--only", "0011/Q1")
    assert [systems[name]["counts"]["common_events"] for name in ("mine", "other")] == [1, 1]
    assert [get_accuracies(systems[name], "common_events")[2] for name in ("mine", "other")] == [0, 100]
    difference = systems["other"]["difference_to_first"]["common_events"]["identity_accuracy"]
    assert difference == {"value": 100, "interval": [100, 100]}


def test_evaluate_commentary_empty_predictions_omits_error_metrics(evaluated_systems, evaluate_command):
    empty_system = evaluated_systems("--predictions", write_predictions_file("silent.jsonl", []))["silent"]
    assert get_values(empty_system, "timing") == {"event_response": 0, "event_response_close": 0}
    assert empty_system["scores"]["close_matches"] == {} and get_accuracies(empty_system, "all_events") == [
        0,
        0,
        0,
    ]
    table = evaluate_command(
        "--predictions", write_predictions_file("Q1.jsonl"), "--predictions", "silent.jsonl"
    ).out
    assert table.splitlines()[1].split()[:4] == ["Q1", "4", "1.33", "0.83"]
    assert table.splitlines()[3].split() == ["silent", "0", "-", "-", "0.0", "-", "0.0", "-", "-"]


def test_evaluate_commentary_any_file_layout_returns_same_scores(evaluated_systems):
    records = [Commentary(*row[:3], "unknown", None, (), None, row[3]) for row in PREDICTIONS]
    with open_writers(["0011_Q1.csv", "q1.jsonl"], record_type=Commentary, video=None) as writers:
        for record in records:
            writers.write(record)
    rows = [
        f"11;Q1;0:{start_s // 60}:{start_s % 60};{end_s};{emitted_s};{text}".replace("18.5", "18,5")
        for start_s, end_s, emitted_s, text in PREDICTIONS
    ]
    Path("sheet.csv").write_text(
        "\ufeffRun 3\n\nGame ID;Quarter;Start;End;Emitted (s);Caption\n" + "\n".join(rows)
    )
    write_predictions_file("directory/0011/Q1.json", PREDICTIONS[::-1])
    write_predictions_file("by_video.jsonl", video="D:\\nba\\0011\\Q1.mp4")
    names = ["0011_Q1.csv", "q1.jsonl", "sheet.csv", "directory", "by_video.jsonl"]
    first_system, *other_systems = list(
        evaluated_systems(*(f"--predictions={name}" for name in names)).values()
    )[: len(names)]
    assert first_system["counts"]["close_matches"] == 2
    assert all(other["scores"] == first_system["scores"] for other in other_systems)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"text": "Ada Ashdown makes a driving layup."}, (True, True, True)),
        ({"text": "A player makes a layup, assisted by A. Ashdown."}, (True, False, False)),
        ({"text": "Alf Ashdown misses a driving layup."}, (False, True, False)),
        ({"event_type": "2PT-Made", "action": "Driving Lay-up Shot", "players": ["ashdown"]}, (True,) * 3),
        ({"text": LAYUP, "event_type": "2pt-miss", "players": ["B. Birchall"]}, (False, True, False)),
    ],
)
def test_compare_labels_blank_fields_uses_text(fields, expected):
    prediction = build_predicted_event(PredictedEvent(0, 1, **{"text": "What a play!", **fields}), "here")
    assert compare_labels(prediction, parse_commentary(LAYUP), ROSTER) == expected


def test_compare_labels_ambiguous_name_is_incorrect():
    truth = parse_commentary("Cy Elm makes a dunk.")
    results = [
        compare_labels(PredictedEvent(0, 1, "", players=(name,)), truth, ROSTER)[2]
        for name in ("Elm", "C. Elm")
    ]
    assert results == [False, True]


def test_evaluate_commentary_model_with_baselines_saves_rescorable_predictions(
    evaluated_systems, evaluate_command
):
    systems = evaluated_systems("--model", "model", "--baselines", "--out", "out")
    model = systems["model"]
    timing = get_values(model, "timing")
    assert (timing["start_dt_s"], timing["delay_s"], timing["correct_response_close"]) == (0.5, 1, 100)
    assert timing["event_response_close"] == pytest.approx(400 / 6)
    assert get_values(model, "running") == {"frames_per_second": 60, "replaced": 25, "line_s": 0.25}
    assert get_accuracies(model, "true_windows") == [100] * 3
    assert get_accuracies(systems["model (shuffled clips)"], "true_windows")[1] == pytest.approx(200 / 6)
    assert systems["best constant caption"]["source"]["caption"] == DUNK

    for name in ("model", "model (shuffled clips)"):
        rescored_system = evaluated_systems("--predictions", Path("out", systems[name]["predictions_file"]))[
            name
        ]
        assert rescored_system["scores"] == {
            key: section_scores for key, section_scores in systems[name]["scores"].items() if key != "running"
        }
    assert (
        "replaced"
        not in evaluated_systems("--model", "model", "--no-generator")["model"]["scores"]["running"]
    )
    assert evaluate_command("--predictions", "out/model.predictions.jsonl", "--out", "out").code == 6
    latex = evaluate_command("--model", "model", "--format", "latex").out
    assert latex.count(r"\begin{tabular}") == 5 and "Matches within 2 s & Events & BLEU-4" in latex


def test_evaluate_commentary_real_model_matches_commentate_output(cli, monkeypatch, tmp_path):
    monkeypatch.undo()
    monkeypatch.chdir(tmp_path)
    for part in build_tiny_commentator():
        part.save_pretrained("tiny")
    Path("videos/0011").mkdir(parents=True)
    write_video("videos/0011/OT1.mp4", generate_block_frames(120), 6)
    assert cli("commentate", "videos/0011/OT1.mp4", "--model", "tiny", "--out", "lines.csv").code == 0
    events = [AnnotatedEvent(start_s, start_s + 3, FOUL, parse_commentary(FOUL)) for start_s in (5, 15)]
    period = GamePeriod("0011", 5, tmp_path / "videos/0011/OT1.mp4", None, ROSTER, events)
    write_periods("dataset", SOURCE, [period], splits=SplitOptions(test=["0011"]))
    options = "--model tiny --predictions lines.csv --baselines --no-meteor --format json"
    result = cli("evaluate", "dataset", *options.split())
    systems = {system["name"]: system for system in json.loads(result.out)["systems"]}
    assert systems["tiny"]["counts"]["timing"] == systems["lines"]["counts"]["timing"] > 1
    assert get_values(systems["tiny"], "timing") == pytest.approx(get_values(systems["lines"], "timing"))
    assert systems["tiny (shuffled clips)"]["counts"] == {"true_windows": 2}


def test_evaluate_commentary_periods_in_one_video_streams_once(tmp_path):
    periods = [("0011", 1, "final.mp4", FIRST_PERIOD[:2]), ("0011", 2, "final.mp4", FIRST_PERIOD[2:])]
    dataset = write_dataset(tmp_path, [*periods, ("0022", 1, "other.mp4", OVERTIME)])
    files = [
        write_predictions_file("final.jsonl"),
        write_predictions_file("second.jsonl", PREDICTIONS[2:3], period=2),
    ]
    evaluation = evaluate_commentary(dataset, models=["model"], predictions=files, meteor=False)
    assert [system.counts["timing"] for system in evaluation.systems[:3]] == [3, 4, 1]
    assert [system.scores["timing"]["event_response"].value for system in evaluation.systems[:3]] == [
        75,
        75,
        25,
    ]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, "could belong to any of 0011/Q1; 0011/OT1"),
        ({"game": "0022", "period": 1}, "matches none of 0011/Q1"),
        ({"video": "0022/Q1.mp4"}, "matches none of"),
        ({"period": "first"}, "expected a number, or a name like Q1"),
        ({"period": 1, "end_s": 2}, "before its start"),
        ({"period": 1, "start_s": None}, "has no start_s"),
        ({"period": 1, "end_s": 1e300}, "end_s"),
        ({"period": 1, "caption": LAYUP}, "has text and caption"),
        ({"period": 1, "event_type": "basket"}, "expected one of 2pt_made"),
        ({"period": 1, "window": "given"}, "Missing (4): 10.00 to 18.00 s"),
        ({"period": 1, "format_version": 99}, "Upgrade Courtside"),
    ],
)
def test_evaluate_commentary_invalid_file_exits_without_output(evaluate_command, fields, message):
    result = evaluate_command(
        "--model", "model", "--predictions", write_predictions_file("mine.jsonl", **fields)
    )
    assert (result.code, result.out) == (3, "") and message in result.err and "mine.jsonl" in result.err
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("", 3, "nothing to score"),
        ("--baselines --beams 1", 2, "a basketball dataset"),
        ("--baselines --no-generator", 3, "no --model was given"),
        ("--baselines --only 0022", 3, "the test split has only 0011/Q1; 0011/OT1"),
        ("--model model --videos .", 3, "videos of 2 periods are absent"),
        ("--predictions twice", 3, "both contain events of 0011/Q1"),
    ],
)
def test_evaluate_commentary_invalid_arguments_reports_cause(evaluate_command, arguments, code, message):
    shutil.copy(write_predictions_file("twice/Q1.jsonl"), "twice/0011_Q1.json")
    result = evaluate_command(*arguments.split())
    assert result.code == code and message in result.err


def test_evaluate_commentary_released_annotations_score_perfectly(real_data, tmp_path):
    convert_nba_streaming(real_data / "nba_streaming", "dataset", splits=SplitOptions(test=["0022500001"]))
    evaluation = evaluate_commentary(
        "dataset", predictions=real_data / "nba_streaming/0022500001", meteor=False
    )
    scores = evaluation.systems[0].scores
    assert {estimate.value for estimate in scores["timing"].values()} == {0, 100}
    for metric, estimate in scores["all_events"].items():
        assert estimate.value == pytest.approx(1000 if metric == "cider" else 100)


def test_find_scores_several_evaluations_prefers_most_videos(evaluate_command):
    Path("model").mkdir()
    Path("model/model.safetensors").write_bytes(b"weights")
    assert evaluate_command("--model", "model", "--out", "full").code == 0
    assert evaluate_command("--model", "model", "--out", "part", "--only", "0011/Q1").code == 0
    (scores,) = find_scores(["full", "part"], ["model"], 0, [])
    # The scripted model has no training record.
    assert scores.title == "NBA play-by-play (not verified as held out)"
    assert "majority of each game" in scores.format_section()
    (scores,) = find_scores(["part"], ["model"], 0, [])
    assert {row.dataset_name for row in scores.iter_eval_results("task")} == {
        "NBA play-by-play (not verified as held out), 1 of the split's 2 videos"
    }


@pytest.mark.slow
def test_evaluate_commentary_three_processes_match_single_process(evaluate_command, games):
    arguments = ["--model", "model", "--baselines"]
    distributed_result = launch_processes(
        3, scripted_commentator.__file__, "evaluate", games, "--no-meteor", *arguments
    )
    assert distributed_result.stdout == evaluate_command(*arguments).out != ""
