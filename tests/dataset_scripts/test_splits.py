import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from courtside_core.errors import InputError
from dataset_scripts.folder import open_dataset
from dataset_scripts.splits import DefaultSplit, ShotSplitter, SplitOptions, read_split_file, split_matches
from tests.utils.bfmd_package import DOUBLES, SINGLES, build_mark, build_task
from tests.utils.dataset_command import run_dataset_command
from tests.utils.table_files import FORMAT_VARIANTS, write_spreadsheet_csv

GROUPS = {f"m{n}": "singles" for n in range(12)} | {f"d{n}": "doubles" for n in range(7)}
NUMBERED = ["0011", "0012", "0014"]


def test_split_matches_each_discipline_has_expected_fractions():
    splits = split_matches(GROUPS, SplitOptions())
    assert Counter((name[0], split) for name, split in splits.items()) == {
        ("m", "train"): 9,
        ("m", "validation"): 2,
        ("m", "test"): 1,
        ("d", "train"): 5,
        ("d", "validation"): 1,
        ("d", "test"): 1,
    }


def test_split_matches_depends_on_seed_but_not_order_or_other_disciplines():
    splits = split_matches(GROUPS, SplitOptions())
    singles = {name: group for name, group in reversed(GROUPS.items()) if group == "singles"}
    assert split_matches(singles, SplitOptions()).items() <= splits.items()
    assert split_matches(GROUPS, SplitOptions(seed=1)) != splits


@pytest.mark.parametrize(("match_count", "expected"), [(1, ["train"]), (2, ["test", "train"])])
def test_split_matches_few_matches_reserves_one_for_train(match_count, expected):
    assert (
        sorted(split_matches(dict.fromkeys(NUMBERED[:match_count], ""), SplitOptions()).values()) == expected
    )


def test_split_matches_explicit_names_override_default_split():
    default_split = DefaultSplit(test=["m1", "m2", "absent"], validation=["m3"])

    def get_held_out_matches(**options):
        splits = split_matches(GROUPS, SplitOptions(**options), default_split)
        return {name: split for name, split in splits.items() if split != "train"}

    assert get_held_out_matches() == {"m1": "test", "m2": "test", "m3": "validation"}
    assert get_held_out_matches(test=["D4"]) == {"d4": "test", "m3": "validation"}
    assert get_held_out_matches(validation=["m1"]) == {"m1": "validation", "m2": "test"}


@given(st.lists(st.integers(0, 40), max_size=12))
def test_assign_splits_any_match_sizes_totals_70_20_10(sizes):
    splitter, assignments = ShotSplitter(0), {}
    for match, shot_count in enumerate(sizes):
        assignments |= splitter.assign_splits([f"{match}/{shot}" for shot in range(shot_count)])
    counts = Counter(assignments.values())
    assert len(assignments) == sum(sizes)
    assert abs(counts["test"] - 0.1 * len(assignments)) <= 1.5
    assert abs(counts["validation"] - 0.2 * len(assignments)) <= 1.5


def test_dataset_split_by_shot_has_expected_counts(bfmd_source, tmp_path, cli):
    result = cli("dataset", "bfmd", bfmd_source, tmp_path / "out", "--split-by", "shot")
    assert "shots: train 21, validation 6, test 3" in result.out
    assert open_dataset(tmp_path / "out").manifest["split_method"] == "by shot, seed 0"


def test_dataset_name_substring_selects_match(bfmd_source, tmp_path, cli):
    cli("dataset", "bfmd", bfmd_source, tmp_path / "out", "--test", "6-qf, pair-2", "--validation", "6-SF")
    assert set(open_dataset(tmp_path / "out").load("shots", "test")["match"]) == {SINGLES[1], DOUBLES[1]}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--test", "Pair"], "ambiguous between 3 matches"),
        (["--test", "Nobody"], "has no match 'Nobody'"),
        (["--test", "Pair-1", "--validation", "Pair-1"], "both test and validation"),
        (["--test", "Pair-1", "--split-by", "shot"], "Use only one"),
    ],
)
def test_dataset_ambiguous_split_options_raise(bfmd_source, tmp_path, cli, options, message):
    result = cli("dataset", "bfmd", bfmd_source, tmp_path / "out", *options)
    assert (result.code, message in result.err) == (3, True)


def test_dataset_split_file_skip_excludes_matches(bfmd_source, tmp_path, cli, load_rows):
    rows = [f"{match},train" for match in SINGLES] + [f"{match},skip" for match in DOUBLES]
    (tmp_path / "splits.csv").write_text("\n".join(["match,split", *rows]))
    result = cli("dataset", "bfmd", bfmd_source, tmp_path / "out", "--split-file", tmp_path / "splits.csv")
    assert "matches that the split file leaves out: 3" in result.out
    assert {row["match"] for row in load_rows(tmp_path / "out")} == set(SINGLES)


def test_read_split_file_spreadsheet_dialect_returns_splits(tmp_path):
    path = tmp_path / "splits.csv"
    path.write_bytes("\ufeffMy splits\r\nSplit;Match\r\nTrain;11\r\n\r\nval;12\r\nTEST;14,0\r\n".encode())
    assert read_split_file(path, NUMBERED) == {"0011": "train", "0012": "validation", "0014": "test"}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("0011,train\n0012,holdout", "row 3: got match '0012' and split 'holdout'"),
        ("0011,train\n0011,test", "row 3: 0011 is assigned to both train and test"),
        ("0099,train", "row 2: the source has no match '0099'"),
        ("0011,train", "no split for 2 of the source's matches, such as '0012'"),
    ],
)
def test_read_split_file_invalid_row_error_names_row(tmp_path, rows, message):
    (tmp_path / "splits.csv").write_text(f"match,split\n{rows}\n")
    with pytest.raises(InputError, match=message):
        read_split_file(tmp_path / "splits.csv", NUMBERED)


def test_dataset_match_index_with_split_column_is_accepted(bfmd_source, tmp_path, load_rows):
    rows = [f"{match}.mp4,4,test" for match in SINGLES] + [f"{match}.json,2,Train" for match in DOUBLES]
    (tmp_path / "index.csv").write_text("\n".join(["match_name,rallies,split", *rows, "TOTAL,18,"]))
    report = run_dataset_command(
        "bfmd", bfmd_source, tmp_path / "out", "--split-file", tmp_path / "index.csv"
    )
    assert report.rows["shots"] == {"train": 9, "test": 21}


def test_read_split_file_unicode_variants_match(tmp_path):
    (tmp_path / "splits.csv").write_text("match,split\nMar\u00edn,test\n", encoding="utf-8")
    assert read_split_file(tmp_path / "splits.csv", ["Mari\u0301n"]) == {"Mari\u0301n": "test"}


@pytest.mark.parametrize("seed", range(3))
def test_dataset_parts_and_copies_share_one_split(tmp_path, seed):
    suffixes = ("", "_game1", " Game 2", "-set3-rally_07", " (1)", " copy")
    tasks = [
        build_task([build_mark("hit", 5)], f"{match}{suffix}.mp4")
        for match in ("alder", "birch", "cedar", "dogwood")
        for suffix in suffixes
    ]
    (tmp_path / "export.json").write_text(json.dumps(tasks))
    options = "--seed", seed, "--label-fps", 24
    splits = run_dataset_command(
        "label-studio", tmp_path / "export.json", tmp_path / "out", *options
    ).match_splits
    pairs = {(name[0], split) for name, split in splits.items()}
    assert sorted(split for _, split in pairs) == ["test", "train", "train", "validation"]


def test_split_matches_groups_parts_but_not_bare_numbers():
    names = dict.fromkeys(["a_game1", "a_game2", "b"], "")
    assert list(split_matches(names, SplitOptions(test=["a_game1"])).values()) == ["test", "test", "train"]
    for stem in ("final_", "match-"):
        assert len(set(split_matches({f"{stem}{n}": "" for n in range(3)}, SplitOptions()).values())) == 3


def test_split_matches_game_suffix_is_grouped_only_in_badminton(caplog):
    names = {f"finals_game{n}": "" for n in (1, 2, 3)}
    splits = split_matches(names | {"finals_game2_part2": ""}, SplitOptions(by="game"))
    assert len(set(splits.values())) == 3 and splits["finals_game2"] == splits["finals_game2_part2"]
    assert set(split_matches(names, SplitOptions()).values()) == {"train"}
    assert "finals_game1, finals_game2, finals_game3" in caplog.text


@given(
    splits=st.lists(st.sampled_from(["train", "validation", "test", "skip"]), min_size=3, max_size=3),
    name_format=st.sampled_from(["{}", "{:04}", "{}.0", "'{:04}", "{:04}.mp4"]),
    variants=FORMAT_VARIANTS,
)
def test_read_split_file_any_dialect_returns_same_splits(tmp_path_factory, splits, name_format, variants):
    rows = [{"match": name_format.format(int(n)), "split": s} for n, s in zip(NUMBERED, splits, strict=True)]
    path = write_spreadsheet_csv(tmp_path_factory.getbasetemp() / "splits.csv", rows, variants)
    assert read_split_file(path, NUMBERED) == dict(zip(NUMBERED, splits, strict=True))


@given(st.lists(st.sampled_from([*NUMBERED, "11", "train", "val", *',;\n\n"\0 ']) | st.text(max_size=3)))
def test_read_split_file_random_content_returns_splits_or_input_error(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "splits.csv"
    path.write_text("match,split\n" + "".join(pieces), encoding="utf-8")
    try:
        assert list(read_split_file(path, NUMBERED[:1])) == NUMBERED[:1]
    except InputError as error:
        assert "splits.csv" in str(error)
