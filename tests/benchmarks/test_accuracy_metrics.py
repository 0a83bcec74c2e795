"""The accuracy benchmark's measures, compared with independently computed values."""

import numpy as np
import pytest

from benchmarks.accuracy.action_metrics import ActionLabel, score_actions
from benchmarks.accuracy.aicup import build_hit_labels
from benchmarks.accuracy.bard import parse_actions, resolve_jerseys
from benchmarks.accuracy.measures import AccuracyMeasure, CountRatio, aggregate_counts
from benchmarks.accuracy.shot_metrics import HitLabel, score_shots
from benchmarks.accuracy.shuttle import score_shuttle
from benchmarks.accuracy.systems import build_line_record
from courtside.analysis.court.geometry import Court
from courtside_core.errors import InputError
from courtside_core.records import Commentary
from modeling_nbastream.facts import Facts, Play
from modeling_nbastream.wording import describe


def build_shot(frame, side="top", shot_type="clear", text="The far player plays a clear."):
    return {"frame": frame, "side": side, "shot_type": shot_type, "text": text}


def build_line(*actions, unparsed=()):
    return {"actions": [{"action": name, "player": player} for name, player in actions], "unparsed": unparsed}


def build_hit_labels_at(*frames):
    return [HitLabel(frame, "top", ("clear",)) for frame in frames]


def test_score_shots_with_errors_counts_hits_side_and_type():
    labels = [
        HitLabel(10, "bottom", ("serve",)),
        HitLabel(40, "top", ("net_shot", "block")),
        HitLabel(70, "bottom", ("lift",)),
        HitLabel(100, "top", ("smash",)),
    ]
    shots = [
        build_shot(13, "bottom", "serve"),
        build_shot(37, "bottom", "block"),
        build_shot(74, "bottom", "lift"),
        build_shot(100, "top", "drop"),
        build_shot(101, "top", "smash"),
    ]
    counts = score_shots(shots, labels)
    assert (counts["hit_f1"], counts["hit_precision"], counts["hit_recall"]) == ((6, 9), (3, 5), (3, 4))
    assert (counts["exact_rallies"], counts["side"], counts["type"]) == ((0, 1), (2, 3), (2, 3))


@pytest.mark.parametrize(
    ("frames", "expected"), [([12, 38], 1), ([12], 0), ([12, 38, 60], 0), ([12, 50], 0), ([], 0)]
)
def test_score_shots_exact_rally_requires_no_miss_and_no_extra_shot(frames, expected):
    counts = score_shots([build_shot(frame) for frame in frames], build_hit_labels_at(10, 40))
    assert counts["exact_rallies"] == (expected, 1)


@pytest.mark.parametrize("frames", [[5, 40], [40]])
def test_score_shots_with_ignored_hit_counts_neither_match_nor_miss(frames):
    labels = [HitLabel(5, "bottom", ("serve",), ignored=True), *build_hit_labels_at(40)]
    counts = score_shots([build_shot(frame) for frame in frames], labels)
    assert (counts["hit_f1"], counts["exact_rallies"], counts["type"]) == ((2, 2), (1, 1), (1, 1))


def test_score_shots_partial_facts_checks_only_captioned_and_labeled_facts():
    facts = {"direction": "straight", "origin": "back", "destination": None, "hand": "forehand"}
    texts = [
        "The far player plays a clear straight from the back court to mid-court.",
        "The far player plays a clear cross-court from the back court.",
        "The far player plays a clear.",
    ]
    counts = score_shots(
        [build_shot(30 * index, text=text) for index, text in enumerate(texts)],
        [HitLabel(frame, "top", ("clear",), facts) for frame in (0, 30, 60)],
    )
    assert {fact: (counts[f"{fact}_stated"], counts[f"{fact}_correct"]) for fact in facts} == {
        "direction": ((2, 3), (1, 2)),
        "origin": ((2, 3), (2, 2)),
        "destination": ((1, 3), (0, 0)),
        "hand": ((0, 3), (0, 0)),
    }


def test_build_hit_labels_with_overhead_court_derives_direction_and_zones():
    # 100 px per meter, with the net at y = 670.
    court = Court(np.array([[0, 0], [610, 0], [610, 1340], [0, 1340]]))
    columns = "hit_frame hitter backhand ball_type hitter_location_x hitter_location_y landing_x landing_y"
    rows = ["10 B 1 2 250 950 400 50", "60 A 2 7 380 150 100 770"]
    serve, drop = build_hit_labels(
        [dict(zip(columns.split(), row.split(), strict=True)) for row in rows], court
    )
    serve_facts = {"hand": "backhand", "direction": "straight", "origin": "mid", "destination": "back"}
    drop_facts = {"hand": "forehand", "direction": "cross-court", "origin": "back", "destination": "front"}
    assert serve == HitLabel(10, "bottom", ("flick_serve",), serve_facts)
    assert drop == HitLabel(60, "top", ("drop",), drop_facts)


def test_score_shuttle_counts_distant_and_invisible_positions_as_incorrect():
    labels = {0: (0.5, 0.5), 1: (0.5, 0.5), 2: None, 3: (0.5, 0.5), 4: (0.5, 0.5)}
    offsets_px = {0: (0, 9), 1: (11, 0), 2: (0, 0), 9: (0, 0)}
    positions = [
        {"frame": frame, "x": 0.5 + x / 1280, "y": 0.5 + y / 720} for frame, (x, y) in offsets_px.items()
    ]
    assert score_shuttle(positions, labels) == {"shuttle_recall": (1, 4), "shuttle_incorrect": (2, 3)}


def test_score_actions_compares_multisets():
    labels = [ActionLabel(name) for name in ("2pt_missed", "2pt_missed", "rebound", "freethrow_made")]
    predicted_actions = [
        "2pt_missed",
        "2pt_made",
        "rebound",
        "rebound",
        "freethrow_missed",
        "freethrow_missed",
    ]
    lines = [build_line(*((name, None) for name in predicted_actions)), build_line(unparsed=["What a game."])]
    counts = score_actions(lines, labels)
    assert counts["action_f1"] == (4, 10)
    assert (counts["2pt_missed_precision"], counts["2pt_missed_recall"]) == ((1, 1), (1, 2))
    assert (counts["rebound_precision"], counts["rebound_recall"]) == ((1, 2), (1, 1))
    assert (counts["free_throws_not_shown"], counts["lines_not_parsed"]) == (1, 1)


def test_score_actions_checks_only_players_with_resolved_jerseys():
    labels = [
        ActionLabel("2pt_missed", "Verić Jr."),
        ActionLabel("2pt_missed", "Ash"),
        ActionLabel("rebound", None),
        ActionLabel("foul", "Quill"),
    ]
    line = build_line(
        ("2pt_missed", "D. Ashford"), ("2pt_missed", "T. Veric"), ("rebound", "O. Quill"), ("foul", None)
    )
    counts = score_actions([line], labels)
    assert (counts["player_stated"], counts["player_correct"]) == ((3, 4), (1, 2))


@pytest.mark.parametrize(
    ("plays", "expected"),
    [
        (
            [Play("shot", "D. Marsh", "layup", 2, False, blocked=True, opponent="O. Quill")],
            [("2pt_missed", "D. Marsh"), ("block", "O. Quill")],
        ),
        (
            [
                Play("shot", "D. Marsh", "jump shot", 3, False),
                Play("rebound", "O. Quill", "defensive rebound"),
            ],
            [("3pt_missed", "D. Marsh"), ("rebound", "O. Quill")],
        ),
        ([Play("steal", "D. Marsh", opponent="O. Quill")], [("steal", "D. Marsh"), ("turnover", "O. Quill")]),
        ([Play("free_throw", "D. Marsh", "free throw 1 of 2", 1, True)], [("freethrow_made", "D. Marsh")]),
    ],
)
def test_build_line_record_template_text_lists_actions(plays, expected):
    record = build_line_record(Commentary(0, 1, 1, "unknown", None, (), 1, describe(Facts(tuple(plays)))))
    assert [(action["action"], action["player"]) for action in record["actions"]] == expected
    assert record["unparsed"] == []


def test_resolve_jerseys_omits_ambiguous_and_conflicting_pairs():
    log_columns = ("period", "clock_display", "action_type", "shot_result", "player_name")
    log = [
        ("1", "05:00", "2pt", "Missed", "Marsh"),
        ("1", "04:58", "rebound", "", "Quill"),
        ("1", "04:57", "foul", "", "Alder"),
        ("1", "04:56", "foul", "", "Birch"),
        ("1", "04:00", "2pt", "Missed", "Rowan"),
        ("2", "05:00", "2pt", "Missed", "Rowan"),
        ("2", "00:30", "rebound", "", "Hazel"),
    ]
    clip_columns = ("period", "first_clock", "duration_s", "corrected_actions")
    clips = [
        ("1", "5:03", "8", "2pt_missed #4 red; rebound #4 white; foul #9 red"),
        ("2", "33.5", "8", "rebound #4 white"),
    ]
    assert resolve_jerseys(
        [dict(zip(clip_columns, row, strict=True)) for row in clips],
        [dict(zip(log_columns, row, strict=True)) for row in log],
    ) == {"#4 red": "Marsh"}


def test_parse_actions_drops_assists_and_rejects_malformed_entries():
    row = {"path": "a.mp4", "corrected_actions": "3pt_made #00 red assist #5; foul #7 white"}
    assert parse_actions(row) == [("3pt_made", "#00 red"), ("foul", "#7 white")]
    with pytest.raises(InputError, match=r"a\.mp4 contains 'foul'"):
        parse_actions(row | {"corrected_actions": "foul"})


def test_aggregate_counts_pools_clips_and_resamples_complete_clips():
    # A resample of two clips contains either one clip twice or each clip once, so the 95% interval
    # extends from one clip's value to the other's.
    measures = aggregate_counts(
        [
            {"type": CountRatio(1, 2), "extra": 0, "hand": CountRatio(0, 0)},
            {"type": CountRatio(8, 8), "extra": 3, "hand": CountRatio(0, 0)},
        ]
    )
    assert measures == {
        "type": AccuracyMeasure(0.9, (0.5, 1.0), 9, 10),
        "extra": AccuracyMeasure(3, (0, 6), 3, None),
        "hand": AccuracyMeasure(None, None, 0, 0),
    }


def test_aggregate_counts_binary_clips_matches_normal_interval():
    clips = [{"exact": CountRatio(index % 2, 1)} for index in range(400)]
    margin = 1.96 * (0.5 * 0.5 / 400) ** 0.5
    assert aggregate_counts(clips)["exact"].interval == pytest.approx((0.5 - margin, 0.5 + margin), abs=0.008)
    assert aggregate_counts(clips) == aggregate_counts(clips)
