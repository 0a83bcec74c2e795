"""Placeholder rallies, unlabeled endings and impossible scores in labels."""

from collections import Counter

import pytest

from courtside.analysis import load_match, load_tactics, select_rallies
from courtside.analysis.score import DEFAULT_RULES
from courtside.analysis.score.rules import find_invalid_scores
from courtside.analysis.sources.labels import build_labeled_rallies, build_match_labels
from courtside.analysis.tactics.player_statistics import compute_player_statistics
from courtside.report import write_report
from courtside_core.errors import InputError
from dataset_scripts.badminton import convert_shuttleset
from dataset_scripts.badminton.shuttleset import read_shuttleset_match
from dataset_scripts.folder import open_dataset
from dataset_scripts.report import ConversionReport
from tests.utils.synthetic_match import read_rows, simulate_rallies, write_rows, write_shuttleset

NAMES = ("Ann Ås", "Bo Li")
RALLIES = simulate_rallies()
PLACEHOLDER, TRUNCATED, UNFINISHED = 3, 6, 10


@pytest.fixture
def labels_directory(tmp_path):
    """Write ShuttleSet labels in which three rallies have no winner.

    `PLACEHOLDER` has only an untyped stroke, `TRUNCATED` ends with one, and `UNFINISHED` has typed strokes.
    """
    directory = write_shuttleset(tmp_path / "labels", RALLIES)
    rows = [
        row
        for row in read_rows(directory / "set1.csv")
        if int(row["rally"]) != PLACEHOLDER or row["ball_round"] == "1"
    ]
    last_rows = {int(row["rally"]): row for row in rows}
    for number in (PLACEHOLDER, TRUNCATED):
        last_rows[number] |= {"type": "未知球種", "getpoint_player": ""}
    last_rows[UNFINISHED]["getpoint_player"] = ""
    write_rows(directory / "set1.csv", rows)
    return directory


def exclude_rallies(*numbers):
    return {number: rally for number, rally in enumerate(RALLIES, 1) if number not in numbers}


def test_write_report_placeholder_rallies_count_for_score_only(labels_directory, tmp_path):
    match = load_match(labels_directory)
    tables = write_report(match, tmp_path / "report.html")
    assert [(row["winner"], row["lead"]) for row in tables["score_flow"]] == [
        (NAMES[rally.winner], rally.score[0] - rally.score[1]) for rally in RALLIES
    ]

    def count_rows(table, column):
        return +Counter({(row["player"], row["shot_type"]): row[column] for row in tables[table]})

    played_rallies = exclude_rallies(PLACEHOLDER, TRUNCATED)
    expected_shots = Counter(
        (NAMES[s.player], s.type) for rally in played_rallies.values() for s in rally.shots
    )
    assert count_rows("shot_mix", "count") == expected_shots
    finished_rallies = exclude_rallies(PLACEHOLDER, TRUNCATED, UNFINISHED)
    expected_endings = Counter(
        (NAMES[r.shots[-1].player], r.shots[-1].type) for r in finished_rallies.values()
    )
    assert count_rows("endings", "won") + count_rows("endings", "lost") == expected_endings
    assert (
        {row["rally"] for row in tables["court_map"]}
        == {row["rally_number"] for row in tables["shots"]}
        == {*played_rallies}
    )
    assert [row["rally"] for row in tables["court_map"] if row["ending"]] == [*finished_rallies]
    assert match.notes == ("The labels lack the shots of 2 of the match's points.",)

    statistics = compute_player_statistics(match, 0, load_tactics())
    assert statistics.points.played == len(RALLIES)
    assert sum(record.played for record in statistics.by_length.values()) == len(played_rallies)


@pytest.mark.parametrize(
    ("filters", "excluded"),
    [({}, ()), ({"won_by": NAMES}, ()), ({"max_shots": 99}, ()), ({"last_shot_by": NAMES}, (UNFINISHED,))],
)
def test_select_rallies_placeholder_rallies_are_excluded(labels_directory, filters, excluded):
    selected_rallies = select_rallies(load_match(labels_directory), load_tactics(), filters)
    assert [rally.number for rally in selected_rallies] == [
        *exclude_rallies(PLACEHOLDER, TRUNCATED, *excluded)
    ]


def test_convert_shuttleset_placeholder_rally_keeps_score_without_shots(labels_directory, tmp_path):
    convert_shuttleset(labels_directory.parent, tmp_path / "dataset")
    dataset = open_dataset(tmp_path / "dataset")
    (split,) = dataset.get_splits("rallies")
    row = dataset.load("rallies", split)[PLACEHOLDER - 1]
    assert (row["shot_count"], row["player1_score"], row["player2_score"]) == (0, 2, 1)
    shots = dataset.load("shots", split).select_columns(["game", "rally", "last_shot"]).to_list()
    ended_rally_numbers = {shot["rally"] + 1 for shot in shots if shot["game"] == 1 and shot["last_shot"]}
    assert set(range(1, 29)) - ended_rally_numbers == {PLACEHOLDER, TRUNCATED, UNFINISHED}
    assert load_match(tmp_path / "dataset").rallies == load_match(labels_directory).rallies


def test_build_labeled_rallies_empty_rally_with_winner_counts_for_score(tmp_path):
    """BFMD's metadata lists rallies that have a winner but no shots."""
    rows = read_shuttleset_match(write_shuttleset(tmp_path, RALLIES[:4]), ConversionReport(tmp_path))
    rows.shots = [shot for shot in rows.shots if shot["rally"] != 1]
    rallies = build_labeled_rallies(build_match_labels("final", rows, None), NAMES, DEFAULT_RULES)
    assert [(r.winner, r.score, bool(r.strokes)) for r in rallies] == [
        (r.winner, r.score, r is not RALLIES[1]) for r in RALLIES[:4]
    ]


def test_compute_player_statistics_missing_lost_rally_ends_streak(tmp_path):
    rallies = simulate_rallies(["0001000"])
    match = load_match(write_shuttleset(tmp_path, rallies[:3] + rallies[4:]))
    assert len(compute_player_statistics(match, 0, load_tactics()).longest_streak) == 3


def test_load_match_two_files_for_one_set_raises_input_error(labels_directory):
    (labels_directory / "set1.xlsx").touch()
    with pytest.raises(InputError, match=r"set1\.csv and set1\.xlsx are the same table"):
        load_match(labels_directory)


@pytest.mark.parametrize(
    ("scores", "winners", "expected"),
    [
        pytest.param([(1, 0), (1, 1), (1, 1), (3, 1)], [0, 1, None, 0], set(), id="let and missing rally"),
        pytest.param([(1, 0), (12, 0), (3, 0), (4, 0)], [0, 0, 0, 0], {1}, id="typo"),
        pytest.param([(1, 0), (2, 0), (3, 0), (2, 2), (2, 3)], [0, 1, 0, 1, 1], {1, 2}, id="drift"),
        pytest.param([(1, 0), (1, 0)], [0, 0], {1}, id="winner without point"),
        pytest.param([(20, 5), (21, 5), (21, 6)], [0, 0, 1], {1, 2}, id="play after game"),
        pytest.param([(20, 5), (25, 5)], [0, 0], {1}, id="past game point"),
        pytest.param([(29, 29), (30, 29)], [1, 0], set(), id="cap"),
        pytest.param([(29, 29), (30, 30)], [1, 0], {1}, id="past cap"),
    ],
)
def test_find_invalid_scores_faulty_labels_returns_indices(scores, winners, expected):
    assert find_invalid_scores(scores, winners, range(len(scores)), DEFAULT_RULES) == expected


def test_load_match_real_drifted_score_is_uncertain(real_data):
    (directory,) = real_data.glob("shuttleset22/Kunlavut_VITIDSARN_ZHAO*")
    rallies = load_match(directory).rallies
    for rally in (rally for rally in rallies if rally.game == 1):
        winners = [earlier_rally.winner for earlier_rally in rallies[: rally.number]]
        assert "score" in rally.doubts or rally.score == (winners.count(0), winners.count(1))
    assert (rallies[33].score, rallies[33].doubts) == ((21, 13), ("score",))
    assert not any(rally.doubts for rally in rallies[34:])
