import re

import pytest
from PIL import Image

from courtside_core.video.reader import read_frames
from dataset_scripts.badminton.side_names import replace_side_names
from dataset_scripts.folder import open_dataset
from tests.utils.badminton_sources import write_finebadminton_source
from tests.utils.bfmd_package import write_clip
from tests.utils.dataset_command import run_dataset_command

ORIGINAL_FILENAME = "transformed_combined_rounds_output_en_evals_translated.json"


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("Top smashes at Bottom's feet.", "[PLAYER] smashes at the opponent's feet."),
        ("top player a short serve", "[PLAYER] a short serve"),
        ("The top player's drop beats the bottom player.", "[PLAYER]'s drop beats the opponent."),
        ("Top (player) clears. Bottom is late.", "[PLAYER] clears. The opponent is late."),
        (
            "A top backhand drop to the left of bottom.",
            "[PLAYER]'s backhand drop to the left of the opponent.",
        ),
        ("Top left the line open", "[PLAYER] left the line open"),
        ("From the top position, to the bottom baseline", None),
        ("It stops on top of the net, a top-class shot to his bottom left corner", None),
    ],
)
def test_replace_side_names_replaces_players_and_keeps_locations(caption, expected):
    assert replace_side_names(caption, "top") == (expected or caption)


def test_convert_finebadminton_maps_labels_to_schema(tmp_path, load_rows):
    source = write_finebadminton_source(tmp_path / "source")
    write_clip(source / "videos" / "0040_002.mp4", 20, fps=20)
    report = run_dataset_command("finebadminton", source, tmp_path / "out")
    serve, lift = load_rows(tmp_path / "out")
    expected = {"frame": 2, "time_s": 0.1, "shot_type": "flick_serve", "region": ["front"], "intent": None}
    assert (expected | {"match": "0040", "rally": 1, "width": 64, "poses": None}).items() <= serve.items()
    assert {
        "frame": 10,
        "shot_type": "lift",
        "caption": "[PLAYER] lifts past the opponent.",
        "source_caption": "Bottom lifts past Top.",
        "trajectory": ["flat"],
        "region": ["mid"],
        "intent": ["defence"],
        "hand": "backhand",
        "direction": "cross-court",
        "last_shot": True,
        "rally_winner": "Ann",
    }.items() <= lift.items()
    assert report.skipped == {
        "blank hit records": ["0040_002, hit 3"],
        "hits with no frame inside their rally": ["0040_002, hit 4"],
    }


def test_convert_finebadminton_missing_clip_uses_declared_fps(tmp_path, load_rows):
    run_dataset_command(
        "finebadminton", write_finebadminton_source(tmp_path / "source", ORIGINAL_FILENAME), tmp_path / "out"
    )
    shot = load_rows(tmp_path / "out")[1]
    assert (shot["video"], shot["time_s"], shot["width"]) == ("0040_002.mp4", 0.4, None)


def test_convert_finebadminton_jpeg_frames_are_encoded_as_clips(tmp_path, cli):
    source = write_finebadminton_source(tmp_path / "source", ORIGINAL_FILENAME)
    (source / "image").mkdir()
    for frame in range(100, 120):
        Image.new("L", (64, 36), 10 * (frame - 100)).save(source / "image" / f"0040_002_{frame}.jpg")
    result = cli("dataset", "finebadminton", source, tmp_path / "out")
    assert (result.code, "Pass `--videos DIRECTORY`" in result.err) == (3, True)

    assert cli("dataset", "finebadminton", source, tmp_path / "out", "--videos", tmp_path / "clips").code == 0
    dataset = open_dataset(tmp_path / "out")
    shot = dataset.load("shots", "train")[1]
    assert read_frames(dataset.video_path(shot["video"]), [shot["frame"]]).mean() == pytest.approx(100, abs=4)


def test_convert_finebadminton_real_labels_have_expected_counts(real_data, tmp_path, load_rows):
    report = run_dataset_command("finebadminton", real_data / "finebadminton", tmp_path / "out")
    assert report.rows["shots"] == {"train": 208, "validation": 41, "test": 78}
    assert [match for match, split in report.match_splits.items() if split == "test"] == [
        "0014",
        "0025",
        "0028",
    ]
    assert list(report.skipped) == ["blank hit records"]
    for shot in load_rows(tmp_path / "out"):
        assert all(shot[column] for column in ("shot_type", "side", "region"))
        assert not re.search(r"(?i)\b(top|bottom)\b(?! (position|baseline))", shot["caption"])
