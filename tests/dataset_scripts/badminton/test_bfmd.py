import shutil

import pytest

from dataset_scripts.folder import open_dataset
from tests.utils.bfmd_package import (
    ANN,
    BO,
    DOUBLES,
    SINGLES,
    TOURNAMENT,
    build_mark,
    read_annotation,
    write_annotation,
    write_clip,
)
from tests.utils.dataset_command import run_dataset_command

MATCH = SINGLES[0]


def select_columns(rows, *columns):
    return [tuple(row[column] for column in columns) for row in rows]


@pytest.mark.parametrize("match", SINGLES[:2], ids=["metadata is a list", "metadata is an object"])
def test_convert_bfmd_shots_have_expected_labels(bfmd_report, load_rows, match):
    columns = ("frame", "game", "rally", "side", "player", "shot_type", "last_shot", "rally_winner")
    assert select_columns(load_rows(bfmd_report.out, match=match), *columns) == [
        (10, 1, 0, "top", BO, "serve", False, BO),
        (50, 1, 0, "bottom", ANN, "lift", False, BO),
        (110, 1, 0, "top", BO, "smash", True, BO),
        (135, 1, 1, "bottom", ANN, "net_shot", False, ANN),
        (170, 1, 1, "top", BO, "net_kill", True, ANN),
        (340, 2, 0, "top", ANN, "flick_serve", False, ANN),
        (410, 2, 0, "bottom", BO, "clear", True, ANN),
    ]


def test_convert_bfmd_caption_prefers_refined_then_clean_and_ignores_auto(bfmd_report, load_rows):
    captions = {row["frame"]: row["caption"] for row in load_rows(bfmd_report.out, match=MATCH)}
    assert captions[10] == "[PLAYER] plays a fine serve."
    assert captions[50] == "[PLAYER] hits a lift."
    assert captions[410] is None


def test_convert_bfmd_preserves_match_names_and_skips_backup_files(bfmd_report, load_rows):
    assert sorted(row["match"] for row in load_rows(bfmd_report.out, "matches")) == sorted(SINGLES + DOUBLES)
    assert bfmd_report.skipped["files that are not annotations"] == [f"metadata/{MATCH}.json.bak"]
    shot_ids = [row["shot_id"] for row in load_rows(bfmd_report.out)]
    assert len(set(shot_ids)) == len(shot_ids) == 30


def test_convert_bfmd_keeps_empty_rally_and_infers_winners_from_score(bfmd_report, load_rows):
    columns = ("game", "rally", "start_frame", "shot_count", "starts_with_serve", "winner", "player1_score")
    assert select_columns(load_rows(bfmd_report.out, "rallies", MATCH), *columns) == [
        (1, 0, 5, 3, True, BO, 0),
        (1, 1, 130, 2, False, ANN, 1),
        (1, 2, 220, 0, None, ANN, 2),
        (2, 0, 330, 2, True, ANN, 1),
    ]
    assert f"{MATCH}/220" in bfmd_report.notes["rallies that the timeline lacks"]
    assert f"{MATCH}/130" in bfmd_report.notes["rallies that do not begin with a serve"]


def test_convert_bfmd_score_jump_has_no_winner_unless_labeled(package, tmp_path, load_rows):
    metadata = read_annotation(package, "metadata", SINGLES[1])
    events = metadata["games"]["game1"]["score_events"]
    events[1]["score_after_rally"] = {"player1": 1, "player2": 2}
    events[2] = {"score_after_rally": {"player1": 2, "player2": 3}, "winner": "player2"}
    write_annotation(package, "metadata", SINGLES[1], metadata)
    run_dataset_command("bfmd", package, tmp_path / "out")
    assert [row["winner"] for row in load_rows(tmp_path / "out", "rallies", SINGLES[1])] == [
        BO,
        None,
        BO,
        ANN,
    ]


def test_convert_bfmd_conflicting_rally_number_uses_frame(package, tmp_path, load_rows):
    captions = read_annotation(package, "caption", MATCH)
    captions["shots"][3]["rally"] = 0
    write_annotation(package, "caption", MATCH, captions)
    run_dataset_command("bfmd", package, tmp_path / "out")
    assert select_columns(load_rows(tmp_path / "out", match=MATCH)[3:4], "frame", "rally") == [(135, 1)]


def test_convert_bfmd_timeline_returns_events_and_segments(bfmd_report, load_rows):
    events = load_rows(bfmd_report.out, "events", MATCH)
    assert select_columns(events[:7], "kind", "frame", "rally", "shot_type") == [
        ("hit", 10, 0, "serve"),
        ("hit", 50, 0, "lift"),
        ("hit", 110, 0, "smash"),
        ("landing", 118, 0, None),
        ("hit", 135, 1, "net_shot"),
        ("hit", 170, 1, "net_kill"),
        ("net_hit", 180, 1, None),
    ]
    assert select_columns(
        load_rows(bfmd_report.out, "segments", MATCH), "kind", "start_frame", "end_frame"
    ) == [
        ("replay", 201, 215),
        ("hawk_eye", 245, 260),
        ("interval", 270, 320),
    ]


def test_convert_bfmd_match_row_has_court_and_score(bfmd_report, load_rows):
    (match,) = load_rows(bfmd_report.out, "matches", MATCH)
    assert select_columns([match], "game1_top_player", "winner", "game_scores") == [
        (BO, ANN, [[2, 1], [1, 0]])
    ]
    corners = [pytest.approx(point) for point in ([0.3, 0.4], [0.7, 0.4], [0.8, 0.9], [0.2, 0.9])]
    assert match["court"] == corners
    assert match["net"][0] == pytest.approx([0.25, 0.6])
    assert match["court_frames"] == [0, 60]
    assert match["court_by_frame"] == [corners, corners]


def test_convert_bfmd_doubles_have_hits_without_types_or_tracks(bfmd_report, load_rows):
    shots = load_rows(bfmd_report.out, match=DOUBLES[0])
    assert select_columns(shots, "frame", "rally", "last_shot") == [
        (20, 0, False),
        (45, 0, True),
        (210, 1, True),
    ]
    columns = ("discipline", "shot_type", "caption", "cue_offsets_s", "positions", "poses", "shuttle")
    assert set(select_columns(shots, *columns)) == {("doubles", *[None] * 6)}


def test_convert_bfmd_times_use_video_timestamps_else_declared_fps(bfmd_report, load_rows):
    video_shot, no_video_shot, doubles_shot = (
        load_rows(bfmd_report.out, match=match)[-1] for match in (*SINGLES[:2], DOUBLES[0])
    )
    assert (video_shot["time_s"], video_shot["width"]) == (pytest.approx(410 * 1001 / 30000, abs=1e-4), 64)
    assert (no_video_shot["time_s"], no_video_shot["width"]) == (pytest.approx(410 / 30), 1280)
    assert no_video_shot["video"] == f"videos/{TOURNAMENT}/{SINGLES[1]}.mp4"
    assert doubles_shot["video"] == f"videos_doubles/{DOUBLES[0]}.mp4"
    assert open_dataset(bfmd_report.out).video_path(video_shot["video"]).is_file()


def test_convert_bfmd_without_videos_returns_same_split(bfmd_report, package, tmp_path):
    shutil.rmtree(package / "videos")
    assert (
        run_dataset_command("bfmd", package.parent, tmp_path / "out").match_splits == bfmd_report.match_splits
    )
    for matches in (SINGLES, DOUBLES):
        assert {bfmd_report.match_splits[match] for match in matches} == {"train", "validation", "test"}


def test_convert_bfmd_statistics_are_in_report_and_card(bfmd_report):
    statistics = bfmd_report.statistics
    assert statistics["matches"] == {"total": 6, "singles": 3, "doubles": 3}
    assert statistics["rallies"] == {"total": 18, "singles": 12, "doubles": 6}
    assert statistics["hits"] == {"total": 30, "singles": 21, "doubles": 9}
    assert statistics["hours"]["total"] == round((3 * 14 + 3 * 260 / 30) / 3600, 2)
    assert statistics["shot_types"]["smash"] == 3
    assert statistics["words_per_caption"] == {"mean": 4.8, "median": 5, "min": 4, "max": 5}
    assert list(statistics["frequent_words"].items())[:2] == [("plays", 15), ("fine", 15)]
    card = (bfmd_report.out / "README.md").read_text(encoding="utf-8")
    for expected in ("hits: total 30", "marks labelled 'other'", "non-commercial", "Ning-D/BFMD"):
        assert expected in card


@pytest.mark.parametrize(
    "missing_types", [["caption"], ["caption", "hit_inferred"], ["metadata"], ["shot_type"]]
)
def test_convert_bfmd_missing_annotation_type_keeps_hits(package, tmp_path, load_rows, missing_types):
    for annotation_type in missing_types:
        shutil.rmtree(package / "annotations" / annotation_type)
    run_dataset_command("bfmd", package, tmp_path / "out")
    shots = load_rows(tmp_path / "out", match=MATCH)
    assert len(shots) == 7
    assert select_columns(shots[2:4], "frame", "shot_type", "rally") == [
        (110, "smash", 0),
        (135, "net_shot", 1),
    ]


def test_convert_bfmd_timeline_only_hit_is_reported(package, tmp_path):
    timeline = read_annotation(package, "shot_type", MATCH)
    timeline["annotations"][0]["result"].append(build_mark("hit", 77))
    write_annotation(package, "shot_type", MATCH, timeline)
    skipped = run_dataset_command("bfmd", package, tmp_path / "out").skipped
    assert skipped["hits only on the timeline, which are events but not shots"] == [f"{MATCH}/77"]


@pytest.mark.parametrize(
    ("frame_count", "fps", "message"),
    [(300, 30, "hit 6: frame 340 is outside the video"), (420, 25, "runs at 25 fps")],
)
def test_convert_bfmd_mismatched_video_raises(package, tmp_path, cli, frame_count, fps, message):
    shutil.rmtree(package / "annotations" / "shot_type")
    write_clip(package / "videos" / TOURNAMENT / f"{MATCH}.mp4", frame_count, fps)
    result = cli("dataset", "bfmd", package, tmp_path / "out")
    assert (result.code, message in result.err, (tmp_path / "out").exists()) == (3, True, False)


@pytest.mark.parametrize(
    "annotation_type", ["caption", "metadata", "pose", "player_bbox", "shot_type", "hit_inferred"]
)
@pytest.mark.parametrize("text", ['{"shots": [{"fra', "[1, 2]", ""])
def test_convert_bfmd_corrupt_file_error_names_path(package, tmp_path, cli, annotation_type, text):
    path = package / "annotations" / annotation_type / f"{MATCH}.json"
    path.write_text(text)
    result = cli("dataset", "bfmd", package, tmp_path / "out")
    assert (result.code, str(path) in result.err) == (3, True)


def test_convert_bfmd_unrelated_directory_raises(tmp_path, cli):
    result = cli("dataset", "bfmd", tmp_path, tmp_path / "out")
    assert (result.code, "is not a BFMD package" in result.err) == (3, True)
