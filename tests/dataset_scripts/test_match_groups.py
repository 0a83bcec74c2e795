"""Tests that possible parts of one match are never in different splits without an explicit grouping."""

import json

import pytest

from courtside_core.errors import InputError
from dataset_scripts.folder import open_dataset
from dataset_scripts.match_groups import get_stem
from dataset_scripts.splits import SPLITS, SplitOptions, split_matches
from tests.utils.bfmd_package import build_mark, build_task
from tests.utils.synthetic_nba_release import CAPTIONS, build_annotations

LABELED_PARTS = [
    ("final_g1", "final_g2"),
    ("FinalG1", "finalG2"),
    ("g1-final", "g2-final"),
    ("final 1st half", "final 2nd half"),
    ("final_first_game", "final_second_game"),
    ("final_set_A", "final_set_B"),
    ("final_g1_cam1", "final_g2_cam2"),
    ("final", "final_highlights"),
    ("final_720p", "final_1080p"),
    ("match3_q1", "match3_q2"),
    ("clip_1", "clip_2"),
]
UNLABELED_PARTS = [("final_1", "final_2"), ("final a", "final b"), ("IMG_0041", "IMG_0042"), ("01", "02")]


@pytest.mark.parametrize("names", LABELED_PARTS + UNLABELED_PARTS)
def test_split_matches_ambiguous_video_names_raise(names):
    with pytest.raises(InputError, match=r"may be parts of one match.*--group-by stem.*--split-file"):
        split_matches(dict.fromkeys(names, ""), SplitOptions(), names_are_ids=False)


@pytest.mark.parametrize("unit", ["match", "game"])
@pytest.mark.parametrize("names", LABELED_PARTS[:4])
def test_split_matches_ids_with_part_labels_raise(names, unit):
    with pytest.raises(InputError, match=f"may be parts of one {unit}"):
        split_matches(dict.fromkeys(names, ""), SplitOptions(by=unit))


@pytest.mark.parametrize(
    "names", [("ash_vs_berg", "ash_vs_cole"), ("match1_g1", "match2_g1"), ("final", "semi")]
)
def test_split_matches_distinct_names_are_separate(names):
    splits = split_matches(dict.fromkeys(names, ""), SplitOptions(), names_are_ids=False)
    assert sorted(splits.values()) == ["test", "train"]


def test_split_matches_source_ids_need_no_grouping():
    names = [f"Rendered-seed-{seed}-match-{index:03d}" for seed in (0, 1) for index in range(5)]
    names += ["0011", "0012", "0022500001", "0022500002"]
    names += [
        f"Harbour-Open-{year}-Ann-Alder-vs.-Bo-Birch-{stage}" for year in (2024, 2025) for stage in "FQ"
    ]
    for unit in ("match", "game"):
        assert len({get_stem(name, unit, names_are_ids=True) for name in names}) == len(names)
    assert set(split_matches(dict.fromkeys(names, ""), SplitOptions()).values()) == set(SPLITS)


def test_split_matches_explicit_splits_need_no_grouping():
    names = dict.fromkeys(["final_g1", "final_g2", "semi"], "")
    with pytest.raises(InputError, match="would be in the test and train splits"):
        split_matches(names, SplitOptions(test=["final_g1"], validation=["semi"]))
    splits = split_matches(names, SplitOptions(test=["final_g1"], validation=["final_g2"]))
    assert list(splits.values()) == ["test", "validation", "train"]


def test_split_options_group_by_with_split_file_raises():
    with pytest.raises(InputError, match="--group-by has no effect"):
        SplitOptions(file="splits.csv", group_by="stem")


def write_label_studio_export(directory, names):
    path = directory / "export.json"
    path.write_text(json.dumps([build_task([build_mark("hit", 5)], f"{name}.mp4") for name in names]))
    return "label-studio", path, "--label-fps", 24


def write_nba_release(directory, names):
    for name in names:
        (directory / "games" / name).mkdir(parents=True)
        (directory / "games" / name / "Q1.json").write_text(json.dumps(build_annotations(CAPTIONS)))
    return "nba-streaming", directory / "games"


@pytest.mark.parametrize(
    ("write_source", "suffix"), [(write_label_studio_export, "_g"), (write_nba_release, "_h")]
)
def test_dataset_ambiguous_names_require_group_by(cli, tmp_path, write_source, suffix):
    stems = ("final", "semi", "quali")
    source_type, source, *options = write_source(
        tmp_path, [f"{stem}{suffix}{n}" for stem in stems for n in (1, 2, 3)]
    )
    output_directory = tmp_path / "dataset"
    result = cli("dataset", source_type, source, output_directory, *options)
    assert (result.code, "--group-by stem" in result.err, output_directory.exists()) == (3, True, False)

    def get_splits_by_stem(group_by):
        assert (
            cli("dataset", source_type, source, output_directory, *options, "--group-by", group_by).code == 0
        )
        splits = open_dataset(output_directory).manifest["match_splits"]
        return sorted(sorted({splits[name] for name in splits if name.startswith(stem)}) for stem in stems)

    assert get_splits_by_stem("stem") == [["test"], ["train"], ["validation"]]
    assert max(map(len, get_splits_by_stem("name"))) > 1
