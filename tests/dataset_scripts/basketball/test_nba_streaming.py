"""Conversion of the NBA_Streaming release."""

import json
import shutil

import pytest
from datasets import load_dataset

from courtside_core.errors import InputError
from dataset_scripts.basketball.nba_streaming import convert_nba_streaming
from dataset_scripts.basketball.periods import load_periods
from dataset_scripts.folder import open_dataset
from dataset_scripts.splits import SplitOptions, split_matches
from modeling_nbastream.text.parser import parse_commentary
from tests.utils.bfmd_package import write_clip
from tests.utils.nba_fixtures import release_directory as release_directory
from tests.utils.nba_fixtures import unset_videos_variable as unset_videos_variable
from tests.utils.synthetic_nba_release import CAPTIONS, GAMES, build_annotations

ROSTER = """name,team
Ben Oakley,EAS
Tom Marsh Jr.,EAS
Živko Šulc,EAS
Jalen Vance,EAS
Leo Okoro,WES
Jaylin Vance,WES
"""


def load_periods_by_name(directory, **options):
    splits = open_dataset(directory).get_splits("periods")
    return {period.name: period for split in splits for period in load_periods(directory, split, **options)}


@pytest.fixture
def convert_source(cli):
    """A function that runs the conversion command, and returns the periods and the standard output."""

    def convert(source, *options):
        result = cli("dataset", "nba-streaming", source, source.parent / "out", *options)
        assert result.code == 0, result.err
        return load_periods_by_name(source.parent / "out"), result.out

    return convert


def write_file(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")


def test_dataset_command_output_opens_with_load_dataset(cli, release_directory, tmp_path):
    result = cli("dataset", "nba-streaming", release_directory, tmp_path / "out", "--test", "29900002")
    assert result.code == 0 and "not the paper's official split" in result.out
    events = load_dataset(str(tmp_path / "out"), cache_dir=tmp_path / "cache")
    assert {split: len(set(rows["game"])) for split, rows in events.items()} == dict.fromkeys(events, 1)
    expected = {
        "id": "0029900002/Q1/001",
        "period": 1,
        "video": "0029900002/Q1.mp4",
        "start_s": 10.5,
        "end_s": 17.5,
        "caption": CAPTIONS[1],
        "event_type": "3pt_missed_rebound",
        "family": "three_point_shot",
        "action": "pullup jump shot",
        "players": ["Z. Šulc", "L. Okoro"],
        "roles": ["shooter", "rebounder"],
        "flags": [],
    }
    assert expected.items() <= events["test"][1].items()
    periods = load_dataset(str(tmp_path / "out"), "periods", split="test", streaming=True)
    assert [event["caption"] for event in next(iter(periods))["events"]] == list(CAPTIONS)
    card = (tmp_path / "out" / "README.md").read_text(encoding="utf-8")
    for line in ("cc-by-nc-4.0", "- events: 12", "- sentences: 15", "- players: 4", "- total: 5 of 5"):
        assert line in card


def test_convert_legacy_layout_parses_timecodes_and_log_references(convert_source, tmp_path):
    entry = {"event_id": 7, "game_clock": "04:31.50", "caption": CAPTIONS[0]}
    times = {"event_start_time": "29:13:57", "event_end_time": "29:22:27"}
    write_file(tmp_path / "source" / "29900001_OT2.json", [entry | times])
    period = convert_source(tmp_path / "source")[0]["0029900001/OT2"]
    (event,) = period.events
    assert (period.period, event.start_s, event.end_s, event.event_id, event.clock_s) == (
        6,
        1753.95,
        1762.45,
        7,
        271.5,
    )
    assert event.facts == parse_commentary(CAPTIONS[0])


def test_convert_with_roster_resolves_identities_and_flags(convert_source, release_directory):
    captions = {
        "Boris Oakley commits a personal foul.": (["Ben Oakley"], ("invented_name",)),
        "K. Haddad blocks Z. Sulc's layup two-pointer.": (["Živko Šulc", "K. Haddad"], ("name_not_in_game",)),
        "J. Vance commits a personal foul.": (["J. Vance"], ("ambiguous_name",)),
        "J. Vance makes a dunk two-pointer, assisted by B. Oakley.": (["Jalen Vance", "Ben Oakley"], ()),
        "J. Vance steals the ball from B. Oakley.": (["Jaylin Vance", "Ben Oakley"], ()),
        "Z. Sulc makes a hook. B. Oakley commits a foul.": (
            ["Živko Šulc", "Ben Oakley"],
            ("unrelated_foul",),
        ),
        "Z. Sulc makes a hook. L. Okoro commits a foul.": (["Živko Šulc", "Leo Okoro"], ()),
        "A fine evening.": ([], ("unparsed",)),
    }
    write_file(release_directory / GAMES[0] / "Q2.json", build_annotations(captions))
    write_file(release_directory.parent / "rosters" / f"{int(GAMES[0])}.csv", ROSTER)
    periods, _ = convert_source(release_directory, "--rosters", release_directory.parent / "rosters")
    actual = [
        ([name for name, _ in event.facts.players], event.flags) for event in periods["0029900001/Q2"].events
    ]
    assert actual == list(captions.values())
    # A game without a roster uses the spellings of the other games.
    assert {period.events[0].facts.main_player for period in periods.values()} == {"Ben Oakley"}


def test_convert_without_roster_flags_or_skips_invalid_events(convert_source, release_directory):
    and_one = f"{CAPTIONS[0]} L. Okoro commits a shooting personal foul."
    lengths = [
        (and_one, 8.5),
        (and_one, 17.5),
        (CAPTIONS[1], 17.5),
        (CAPTIONS[1], 21),
        (CAPTIONS[1], 0),
        ("", 3),
    ]
    lengths += [("Boris Oakley commits a personal foul.", 3)]
    annotations = [
        {"caption": text, "start_time": index, "end_time": index + length}
        for index, (text, length) in enumerate(lengths)
    ]
    write_file(release_directory / GAMES[0] / "Q2.json", annotations[::-1])
    periods, report = convert_source(release_directory)
    flags = [event.flags for event in periods["0029900001/Q2"].events]
    assert flags == [(), ("over_long",), (), ("over_long",), ("conflicting_name",)]
    assert "do not end after they start: 1" in report and "with no caption: 1" in report


def test_convert_adjacent_videos_ball_labels_and_rosters_are_found(
    convert_source, release_directory, tmp_path
):
    game = release_directory / GAMES[0]
    write_clip(game / "q1.MOV")
    write_file(game / "Q1.ball.csv", "frame,x,y\n")
    write_file(game / "roster.csv", ROSTER)
    write_file(game / "._Q1.json", "not JSON")
    periods, _ = convert_source(release_directory)
    first_period, second_period = periods["0029900001/Q1"], periods["0029900002/Q1"]
    assert (first_period.video, first_period.ball, len(first_period.roster.entries)) == (
        game / "q1.MOV",
        game / "Q1.ball.csv",
        6,
    )
    assert second_period.video is second_period.ball is None
    # Videos added later, in the flat layout, are found without another conversion.
    added_video = tmp_path / "later" / f"{GAMES[1]}_Q1.mkv"
    write_file(added_video, "")
    assert (
        load_periods_by_name(tmp_path / "out", videos=added_video.parent)["0029900002/Q1"].video
        == added_video
    )


def test_convert_ball_labels_apart_from_videos_are_copied(release_directory, tmp_path):
    write_file(release_directory / GAMES[0] / "Q1.ball.csv", "frame,x,y\n")
    write_clip(tmp_path / "videos" / f"{GAMES[0]}_Q1.mp4")
    convert_nba_streaming(release_directory, tmp_path / "out", videos=tmp_path / "videos")
    shutil.rmtree(release_directory)
    period = load_periods_by_name(tmp_path / "out")["0029900001/Q1"]
    assert (period.video.parent.name, period.ball.read_text()) == ("videos", "frame,x,y\n")


def test_split_matches_152_games_matches_paper_sizes():
    splits = list(split_matches({f"{n:010d}": "" for n in range(152)}, SplitOptions("game")).values())
    assert [splits.count(name) for name in ("train", "validation", "test")] == [121, 15, 16]


def test_convert_split_file_accepts_unpadded_and_extra_ids(convert_source, release_directory, tmp_path):
    write_file(
        tmp_path / "split.csv", "Game ID;Split\n29900001;Val\n29900002;train\n29900003;skip\n29900009;test\n"
    )
    periods, report = convert_source(release_directory, "--split-file", tmp_path / "split.csv")
    assert "events: train 4, validation 4" in report and len(periods) == 2


def test_convert_editor_or_spreadsheet_formatting_is_accepted(convert_source, release_directory):
    annotations = [
        {"End Time": f"0:{entry['end_time']:04.1f}", "startTime": str(entry["start_time"]).replace(".", ",")}
        | {"CAPTION": f" {entry['caption']} ", "event_id": "", "note": "checked"}
        for entry in build_annotations(CAPTIONS)
    ]
    text = json.dumps([*annotations, dict.fromkeys(annotations[0], "")], indent=1, ensure_ascii=False)
    write_file(release_directory / GAMES[0].lstrip("0") / "q2.JSON", "\ufeff" + text.replace("\n", "\r\n"))
    write_file(release_directory / GAMES[0] / "Q3 (1).json", [])
    periods, report = convert_source(release_directory)
    assert periods["0029900001/Q2"].events == periods["0029900001/Q1"].events
    assert "not named after a period, as Q1.json is: 1 (0029900001/Q3 (1).json)" in report


def test_convert_personal_foul_caption_keeps_action(convert_source, release_directory):
    (event,) = [
        entry
        for entry in convert_source(release_directory)[0]["0029900001/Q1"].events
        if entry.facts.event_type == "foul"
    ]
    assert (event.facts.action, event.caption) == ("personal foul", CAPTIONS[2])


@pytest.mark.parametrize("name", [".._Q1.json", "..\\..\\x_Q1.json"])
def test_convert_traversal_file_name_finds_no_outside_video(convert_source, tmp_path, name):
    write_file(tmp_path / "source" / name, build_annotations(CAPTIONS))
    write_clip(tmp_path / "Q1.mp4")
    periods, report = convert_source(tmp_path / "source" / name)
    assert [period.video for period in periods.values()] == [None]
    assert "periods with no video: 1" in report


def test_dataset_command_output_inside_source_is_not_reread(cli, release_directory):
    first_result, second_result = (
        cli("dataset", "nba-streaming", release_directory, release_directory / "out") for _ in range(2)
    )
    assert (second_result.code, second_result.out) == (0, first_result.out)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[{", "not valid UTF-8 JSON"),
        ({"events": []}, "expected layout"),
        ([{"start_time": 1, "end_time": 2}], "`caption`"),
        ([{"caption": "x", "start_time": 1}], "entry 1: end_time is missing"),
        ([{"caption": "x", "start_time": "soon", "end_time": 2}], "entry 1: start_time is 'soon'"),
        ('[{"caption": "x", "start_time": null, "end_time": 2}]', "entry 1: start_time is missing"),
        ([{"caption": "x", "start_time": 1, "end_time": 1753950}], "entry 1: end_time is 1753950"),
        ([{"caption": "x", "start_time": "1,753", "end_time": 2}], "thousands or decimals"),
        ([{"caption": "x" * 3001, "start_time": 1, "end_time": 2}], "the caption has 3,001 characters"),
        pytest.param("[" * 100_000, "Q3.json", id="nesting"),
        pytest.param(" " * 10_000_001, "larger than 10 MB", id="size"),
    ],
)
def test_dataset_command_invalid_file_is_reported_and_writes_nothing(
    cli, release_directory, tmp_path, content, message
):
    write_file(release_directory / GAMES[1] / "Q3.json", content)
    result = cli("dataset", "nba-streaming", release_directory, tmp_path / "out")
    assert result.code == 3 and message in result.err and "Q3.json" in result.err
    assert not (tmp_path / "out").exists()


def test_dataset_command_invalid_source_or_option_is_rejected(cli, release_directory, tmp_path):
    def get_error(source, *options, out=tmp_path / "out"):
        result = cli("dataset", "nba-streaming", source, out, *options)
        assert result.code
        return result.err

    (tmp_path / "empty").mkdir()
    assert "contains no annotations" in get_error(tmp_path / "empty")
    assert "no JSON or CSV file for any of the games" in get_error(
        release_directory, "--rosters", tmp_path / "empty"
    )
    assert "split by game" in get_error(release_directory, "--split-by", "shot")
    assert "only for nba-pbp" in get_error(release_directory, "--audit", "3")
    assert "was not made by this command" in get_error(release_directory, out=release_directory)
    shutil.copytree(release_directory / GAMES[0], release_directory / "copy" / GAMES[0])
    assert "describe the same period" in get_error(release_directory)


def test_load_periods_missing_split_raises_input_error(release_directory):
    convert_nba_streaming(release_directory / GAMES[0] / "Q1.json", release_directory.parent / "out")
    with pytest.raises(InputError, match="no 'test' split"):
        load_periods(release_directory.parent / "out", "test")


def test_convert_both_released_layouts_produce_same_events(real_data, tmp_path):
    current_periods, legacy_periods = (
        load_periods_by_name(convert_nba_streaming(real_data / name, tmp_path / name).out)
        for name in ("nba_streaming", "nba_streaming_legacy")
    )
    assert [
        sum(len(period.events) for period in periods.values())
        for periods in (current_periods, legacy_periods)
    ] == [
        358,
        143,
    ]
    for name, period in legacy_periods.items():
        for legacy_event, current_event in zip(period.events, current_periods[name].events, strict=True):
            assert (legacy_event.start_s, legacy_event.facts) == (
                pytest.approx(current_event.start_s, abs=0.02),
                current_event.facts,
            )
            # Only the current layout extends a basket's window to the later foul that it is merged with.
            assert (
                legacy_event.end_s == pytest.approx(current_event.end_s, abs=0.02)
                or "over_long" in current_event.flags
            )
