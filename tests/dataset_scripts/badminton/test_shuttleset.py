import csv
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose

from dataset_scripts.folder import open_dataset
from tests.utils.badminton_sources import SHUTTLESET_CSV, write_shuttleset_source
from tests.utils.dataset_command import run_dataset_command


def test_convert_shuttleset_maps_strokes_to_schema(tmp_path, load_rows):
    report = run_dataset_command("shuttleset", write_shuttleset_source(tmp_path / "source"), tmp_path / "out")
    shots = load_rows(tmp_path / "out")
    columns = ("rally", "side", "player", "shot_type", "hand", "region", "last_shot", "rally_winner")
    assert [tuple(shot[column] for column in columns) for shot in shots] == [
        (0, "top", "Bo", "serve", "backhand", None, False, "Bo"),
        (0, "bottom", "Ann", "lift", "forehand", ["front"], False, "Bo"),
        (0, "top", "Bo", "smash", "forehand", ["back"], True, "Bo"),
        (1, "top", "Bo", None, None, None, False, "Ann"),
        (1, "bottom", "Ann", None, None, None, True, "Ann"),
    ]
    lift = shots[1]
    assert (lift["time_s"], lift["video"], lift["poses"], lift["cue_offsets_s"]) == (101.2, None, None, [0])
    assert (lift["hit_x"], lift["hit_y"], lift["landing_x"], shots[0]["hit_x"]) == (0.5, 0.625, 0.25, None)
    assert_allclose(lift["positions"], [[[0.4, 0.5], [0.5, 0.7]]], atol=1e-6)
    assert_allclose(shots[2]["positions"], [[[0.3, 0.45], [np.nan, np.nan]]], atol=1e-6)
    assert len({shot["shot_id"] for shot in shots}) == 5
    assert len(report.notes["hits whose frame is not after the one before"]) == 1
    (match,) = load_rows(tmp_path / "out", "matches")
    assert (match["game1_top_player"], match["game_scores"]) == ("Bo", [[1, 1]])


def test_convert_shuttleset_without_backhand_column_has_null_hand(tmp_path, load_rows):
    run_dataset_command(
        "shuttleset",
        write_shuttleset_source(tmp_path / "source", SHUTTLESET_CSV.replace("backhand", "note")),
        tmp_path / "out",
    )
    assert {shot["hand"] for shot in load_rows(tmp_path / "out")} == {None}


def test_convert_shuttleset_spreadsheet_dialect_returns_same_rows(tmp_path):
    header, *rows = SHUTTLESET_CSV.replace(",", ";").replace(".", ",").splitlines()
    for name, text in (
        ("plain", SHUTTLESET_CSV),
        ("saved", "\r\n".join([f"\ufeff{header.upper()}", "", *rows[::-1]])),
    ):
        run_dataset_command(
            "shuttleset", write_shuttleset_source(tmp_path / name, text), tmp_path / f"{name}-out"
        )
    assert (
        open_dataset(tmp_path / "plain-out").fingerprint == open_dataset(tmp_path / "saved-out").fingerprint
    )


@pytest.mark.parametrize(
    ("old_text", "new_text", "message"),
    [
        ("點扣", "??", "row 4: the type is '??'"),
        (",2530,", ",,", "row 3: frame_num is blank"),
        (",A,防", ",C,防", "row 3: player is 'C'"),
        ("frame_num", "f", "has no column frame_num"),
    ],
)
def test_convert_shuttleset_invalid_row_error_names_row(tmp_path, cli, old_text, new_text, message):
    result = cli(
        "dataset",
        "shuttleset",
        write_shuttleset_source(tmp_path / "in", SHUTTLESET_CSV.replace(old_text, new_text)),
        tmp_path / "out",
    )
    assert (result.code, message in result.err) == (3, True)


def test_convert_shuttleset_real_data_has_reference_sides_and_test_split(real_data, tmp_path):
    test_prefixes = ("Anders_Antonsen_Viktor", "He_Bing_Jiao_Chen_Yu_Fei_GWANGJU", "Viktor_Axelsen_Kunlavut")
    for directory in (real_data / "shuttleset22").iterdir():
        if directory.name.startswith((*test_prefixes, "HE_Bing_Jiao_CHEN")):
            shutil.copytree(directory, tmp_path / "source" / directory.name)
    report = run_dataset_command("shuttleset", tmp_path / "source", tmp_path / "out")
    assert [split for match, split in report.match_splits.items() if match.startswith(test_prefixes)] == [
        "test"
    ] * 3
    assert report.rows["matches"] == {"train": 1, "test": 3}
    with (real_data / "tracked_matches" / "hits.csv").open(encoding="utf-8") as file:
        sides = {(row["match"], int(row["frame"])): row["side_shuttleset22"] for row in csv.DictReader(file)}
    shots = open_dataset(tmp_path / "out").load("shots", "test").to_dict()
    keys = zip(shots["match"], shots["frame"], strict=True)
    side_matches = [
        sides[key] == side for key, side in zip(keys, shots["side"], strict=True) if sides.get(key)
    ]
    assert len(side_matches) > 1000
    assert np.mean(side_matches) > 0.99
