import json
import shutil

import pytest

from courtside.analysis import load_match
from courtside.analysis.score.rules import Rules
from courtside.analysis.sources.labels import build_labeled_rallies, build_match_labels
from courtside.rendering import render_badminton
from courtside.report import write_report
from courtside_core.errors import InputError
from dataset_scripts.badminton import convert_bfmd, convert_finebadminton, convert_shuttleset
from dataset_scripts.badminton.shuttleset import read_shuttleset_match
from dataset_scripts.report import ConversionReport
from dataset_scripts.splits import SplitOptions
from tests.utils.bfmd_package import DOUBLES, SINGLES, write_bfmd_package
from tests.utils.synthetic_match import (
    CORNERS,
    simulate_rallies,
    write_captions,
    write_rows,
    write_shuttleset,
)

NAMES = ("Ann Ås", "Bo Li")
RALLIES = simulate_rallies()
COURT = ",".join(str(value) for point in CORNERS.values() for value in point)


def summarize_match(match):
    """Return each rally's results by player name, independent of the player order."""
    return [
        (
            rally.game,
            dict(zip(match.names, rally.score, strict=True)),
            match.get_player_name(rally.winner),
            [
                (match.get_player_name(stroke.player), stroke.shot.shot_type, stroke.shot.start_s)
                for stroke in rally.strokes
            ],
        )
        for rally in match.rallies
    ]


EXPECTED_SUMMARY = [
    (
        r.game,
        dict(zip(NAMES, r.score, strict=True)),
        NAMES[r.winner],
        [(NAMES[s.player], s.type, s.time_s) for s in r.shots],
    )
    for r in RALLIES
]


def test_load_match_shuttleset_returns_labels_and_hitter_view_positions(tmp_path):
    directory = write_shuttleset(tmp_path, RALLIES)
    match = load_match(directory)
    assert (
        summarize_match(match)
        == EXPECTED_SUMMARY
        == summarize_match(load_match(tmp_path))
        == summarize_match(load_match(directory / "set2.csv"))
    )
    assert (match.winner, match.game_scores, match.notes) == (0, {1: (21, 7), 2: (7, 21), 3: (21, 7)}, ())
    assert {stroke.from_m for stroke in match.strokes} == {(1, -4)}
    assert {stroke.to_m for stroke in match.strokes} == {(-1, 4), None}
    assert load_match(directory, players=["Far", "Near"]).names == ("Near", "Far")


@pytest.mark.parametrize("players", [["As", "Li"], ["Li", "As"]])
def test_load_match_labeled_names_in_any_order_keep_winner(tmp_path, players):
    match = load_match(write_shuttleset(tmp_path, RALLIES), players=players)
    assert match.get_player_name(match.winner) == "As"


def test_load_match_new_names_replace_caption_names(tmp_path):
    clip = write_captions(tmp_path / "clip.jsonl", RALLIES[:1], ["A", "B"], text="A plays. Ah!")
    serve = load_match(clip, players=["Far", "Near"]).strokes[0].shot
    assert (serve.player, serve.text) == ("Near", "Near plays. Ah!")


def test_load_match_missed_rally_adds_note(tmp_path):
    match = load_match(write_captions(tmp_path / "shots.jsonl", RALLIES[:8] + RALLIES[9:]))
    assert match.notes[-1] == "No shots were found for 1 of the match's points."


def test_load_match_label_gaps_are_filled_and_contradictions_flagged(tmp_path):
    rallies = simulate_rallies()
    rallies[2].winner, rallies[4].winner, rallies[9].winner = None, 1, None
    del rallies[8]
    match = load_match(write_shuttleset(tmp_path, rallies))
    assert (match.rallies[2].winner, match.rallies[8].winner) == (0, 1)
    assert {r.number: r.doubts for r in match.rallies if r.doubts} == {5: ("score",)}
    assert match.notes == ("The labels lack the shots of 1 of the match's points.",)


def test_load_match_converted_dataset_equals_source_labels(tmp_path):
    write_shuttleset(tmp_path / "labels", RALLIES)
    convert_shuttleset(tmp_path / "labels", tmp_path / "dataset", splits=SplitOptions(by="shot"))
    assert load_match(tmp_path / "dataset", match="FIN").rallies == load_match(tmp_path / "labels").rallies
    with pytest.raises(InputError, match="'semi' is not a known match; expected one of: final"):
        load_match(tmp_path / "dataset", match="semi")


def test_load_match_captions_with_court_infers_score_and_positions(tmp_path):
    match = load_match(write_captions(tmp_path / "shots.jsonl", RALLIES), players=NAMES[::-1], court=COURT)
    assert summarize_match(match) == EXPECTED_SUMMARY
    assert (match.by_side, match.get_player_name(match.winner)) == (False, "Ann Ås")
    assert {stroke.from_m for stroke in match.strokes} == {(1, -4)}
    assert (
        summarize_match(load_match(write_captions(tmp_path / "named.jsonl", RALLIES, NAMES)))
        == EXPECTED_SUMMARY
    )


def test_load_match_clip_is_by_side_and_applies_corrections(tmp_path):
    clip = write_captions(tmp_path / "clip.jsonl", RALLIES[:4])
    match = load_match(clip)
    assert (match.by_side, match.names, match.game_scores) == (True, ("Far player", "Near player"), {})
    assert [rally.winner for rally in match.rallies[:3]] == [1, 0, 1]
    assert [rally.doubts for rally in match.rallies] == [(), (), (), ("winner",)]
    corrections_path = write_rows(
        tmp_path / "corrections.csv",
        [
            {"rally": 1, "correct_winner": "", "ignore": "x"},
            {"rally": 4, "correct_winner": "far", "ignore": ""},
        ],
    )
    match = load_match(clip, players=["Bo", "Ann"], corrections=corrections_path)
    assert match.names == ("Bo (far)", "Ann (near)")
    assert [(rally.number, rally.winner) for rally in match.points] == [(2, 0), (3, 1), (4, 0)]


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    return render_badminton(
        tmp_path_factory.mktemp("bfmd") / "package", matches=1, rallies=2, width=128, fps=20
    )


def test_load_match_bfmd_package_dataset_or_file_returns_same_shots(package, tmp_path):
    (captions,) = package.glob("annotations/caption/*.json")
    shots = json.loads(captions.read_text())["shots"]
    convert_bfmd(package, tmp_path / "dataset")
    standalone_path = shutil.copy(captions, tmp_path)
    for source in (package, captions, tmp_path / "dataset", standalone_path):
        match = load_match(source)
        assert [(match.get_player_name(s.player), s.shot.shot_type, s.shot.text) for s in match.strokes] == [
            (s["player"], s["shot_type"], s["captions"]["refined"].replace("[PLAYER]", s["player"]))
            for s in shots
        ]
        assert [match.get_player_name(r.winner) for r in match.rallies] == [
            s["rally_winner"] for s in shots if s["last_shot"]
        ]
        if source != standalone_path:
            assert match.video.samefile(next(package.glob("videos/*/*.mp4")))
            assert [s.shot.start_s for s in match.strokes] == [s["frame"] / 20 for s in shots]
            assert all(abs(s.from_m[0]) < 3.5 and -8 < s.from_m[1] < 0 for s in match.strokes)


def test_write_report_bfmd_label_errors_and_missing_video_succeeds(tmp_path):
    package = write_bfmd_package(tmp_path / "BFMD_data")
    for name in SINGLES:
        match = load_match(package, match=name)
        assert match.is_labelled and match.video is None
        assert write_report(match, tmp_path / "report.html")["court_map"]
    with pytest.raises(InputError, match="doubles"):
        load_match(package, match=DOUBLES[0])


def test_build_labeled_rallies_sides_only_derives_hitters_from_rules(tmp_path):
    rows = read_shuttleset_match(write_shuttleset(tmp_path, RALLIES), ConversionReport(tmp_path))
    for shot in rows.shots:
        shot["player"] = None
    rallies = build_labeled_rallies(build_match_labels("final", rows, None), NAMES, Rules())
    assert [s.player for r in rallies for s in r.strokes] == [s.player for r in RALLIES for s in r.shots]


def test_load_match_invalid_source_raises_input_error(tmp_path):
    labels = write_shuttleset(tmp_path / "two", RALLIES[:2])
    shutil.copytree(labels, labels.with_name("other"))
    (tmp_path / "empty").mkdir()
    (tmp_path / "none.jsonl").write_text("")
    clip = write_captions(tmp_path / "clip.jsonl", RALLIES[:1])
    (tmp_path / "typo.jsonl").write_text(clip.read_text().replace('"serve"', '"swerve"'))
    corrections_path = write_rows(tmp_path / "corrections.csv", [{"rally": 1, "ignore": "yes"}])
    for source, options, message in [
        (tmp_path / "absent.mp4", {}, "does not exist"),
        (tmp_path / "empty", {}, "contains no match"),
        (tmp_path / "two", {}, "contains 2 matches"),
        (tmp_path / "none.jsonl", {}, "no shots"),
        (tmp_path / "typo.jsonl", {}, "frame 100: shot_type is 'swerve'"),
        (clip, {"court": "731,37,1189,37,1189,1042,731,1042"}, "resized image"),
        (clip, {"match": "x"}, "is a single match"),
        (clip, {"players": ["Bo", "Bo"]}, "two different names"),
        (clip, {"corrections": corrections_path}, "No rally"),
        (labels, {"corrections": corrections_path}, "has labeled points"),
    ]:
        with pytest.raises(InputError, match=message):
            load_match(source, **options)


@pytest.mark.slow
def test_load_match_real_matches_return_labeled_winners(real_data, tmp_path):
    directories = [path for path in (real_data / "shuttleset22").iterdir() if path.is_dir()]
    matches = [load_match(directory) for directory in directories]
    for match in matches:
        leaders = [int(b > a) for a, b in match.game_scores.values()]
        assert (match.winner, leaders.count(0)) == (0, 2)  # ShuttleSet's first player is the winner.
    # Placeholder rallies have no strokes, and a hitter labeled in the opponent's half has no position.
    assert sum(stroke.from_m is not None for m in matches for stroke in m.strokes) > 0.975 * 52_356
    convert_finebadminton(real_data / "finebadminton", tmp_path / "clips")
    clips = load_match(tmp_path / "clips", match="0014")
    assert len(clips.rallies) == len(list((real_data / "finebadminton").rglob("0014_*.mp4")))
    assert all(a.end_s < b.start_s for a, b in zip(clips.rallies, clips.rallies[1:], strict=False))
