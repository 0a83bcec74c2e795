import inspect
import json
import math
import re
import statistics
import subprocess
import sys
from collections import Counter
from html.parser import HTMLParser

import plotly.graph_objects as go
import pytest

from courtside.analysis import load_match, load_tactics, select_rallies
from courtside.analysis.sources import loader
from courtside.analysis.tactics.filters import FILTERS
from courtside.cli.reel import reel
from courtside.rendering import render_badminton
from courtside.report.summary import _format_most_frequent
from courtside_core.errors import InputError
from tests.utils.synthetic_match import (
    CORNERS,
    FPS,
    read_rows,
    simulate_rallies,
    write_captions,
    write_rows,
    write_shuttleset,
)
from tests.utils.videos import decode_all_frames, find_beep_time_s, read_frame_numbers, write_numbered_video

NAMES = ("Ann Ås", "Bo Li")
RALLIES = simulate_rallies()


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    return write_shuttleset(tmp_path_factory.mktemp("labels"), RALLIES)


def read_page_data(path):
    return json.loads(
        re.search(r'type="application/json">(.*?)</script>', path.read_text(encoding="utf-8"))[1]
    )


def test_report_labels_writes_matching_tables_and_charts(cli, labels, tmp_path):
    assert cli("report", labels, "--out", tmp_path / "out/final.html", "--csv", tmp_path / "out").code == 0
    assert "Ann Ås beat Bo Li 21\u20137, 7\u201321, 21\u20137." in (tmp_path / "out/final.html").read_text(
        "utf-8"
    )
    tables = {path.stem: read_rows(path) for path in (tmp_path / "out").glob("*.csv")}

    def count_rows(table, column):
        return +Counter({(row["player"], row["shot_type"]): int(row[column]) for row in tables[table]})

    assert count_rows("shot_mix", "count") == Counter(
        (NAMES[s.player], s.type) for r in RALLIES for s in r.shots
    )
    for column, wins in (("won", True), ("lost", False)):
        last_shots = [r.shots[-1] for r in RALLIES if (r.winner == r.shots[-1].player) == wins]
        assert count_rows("endings", column) == Counter(
            (NAMES[shot.player], shot.type) for shot in last_shots
        )
    assert [int(row["lead"]) for row in tables["score_flow"]] == [r.score[0] - r.score[1] for r in RALLIES]
    smashes = ["".join("xS"[s.type == "smash"] for s in r.shots if s.player == 1) for r in RALLIES]
    (row,) = [
        row for row in tables["patterns"] if (row["player"], row["pattern"]) == ("Bo Li", "Sustained attack")
    ]
    assert int(row["count"]) == sum(len(re.findall("(?=SS)", sequence)) for sequence in smashes) > 0

    data = read_page_data(tmp_path / "out/final.html")
    assert list(data["charts"]) == ["score_flow", "tactics", "shot_mix", "endings", "court_map"]
    for name, chart in data["charts"].items():
        go.Figure(chart)  # Validates the figure against Plotly's schema.
        assert data["tables"][name].encode() == (tmp_path / "out" / f"{name}.csv").read_bytes()


def test_report_exported_tables_are_valid_source_and_corrections(cli, tmp_path):
    names = "=1+1,Bo"
    clip = write_captions(tmp_path / "clip.jsonl", RALLIES[:4], text="@home")
    assert (
        cli("report", clip, "--players", names, "--out", tmp_path / "a.html", "--csv", tmp_path / "a").code
        == 0
    )
    rows = read_rows(tmp_path / "a/rallies.csv")
    assert [row["winner"] for row in rows[1:3]] == ["'=1+1 (far)", "Bo (near)"]
    assert [row["unsure"] for row in rows] == ["", "", "", "winner"]
    assert {row["text"] for row in read_rows(tmp_path / "a/shots.csv")} == {"'@home"}
    rows[3]["correct_winner"] = "Bo"
    corrections_path = write_rows(tmp_path / "a/rallies.csv", rows)
    arguments = [
        "report",
        tmp_path / "a/shots.csv",
        "--players",
        names,
        "--corrections",
        corrections_path,
        "--out",
        tmp_path / "b.html",
    ]
    assert cli(*arguments).code == 0
    assert [rally["winner"] for rally in read_page_data(tmp_path / "b.html")["rallies"]] == [1, 0, 1, 1]
    rejected_result = cli(*arguments, "--csv", tmp_path / "a")
    assert (
        rejected_result.code,
        "overwrite the input" in rejected_result.err,
        read_rows(corrections_path),
    ) == (
        6,
        True,
        rows,
    )


def test_report_corrections_persist_and_are_not_overwritten(cli, tmp_path):
    clip = write_captions(tmp_path / "clip.jsonl", RALLIES[:4])
    report = ["report", clip, "--players", "Åse,Bo", "--out", tmp_path / "a.html", "--csv"]
    assert cli(*report, tmp_path / "0").code == cli(*report, tmp_path / "0").code == 0
    for iteration, (row_index, cells) in enumerate(
        [(3, {"correct_winner": "ase (far)"}), (0, {"ignore": "x"})]
    ):
        corrections_path = tmp_path / str(iteration) / "rallies.csv"
        rows = read_rows(corrections_path)
        rows[row_index] |= cells
        write_rows(corrections_path, rows)
        rejected_result = cli(*report, corrections_path.parent)
        assert (
            rejected_result.code,
            "has been edited" in rejected_result.err,
            read_rows(corrections_path),
        ) == (
            6,
            True,
            rows,
        )
        assert cli(*report, tmp_path / str(iteration + 1), "--corrections", corrections_path).code == 0
    final_rows = read_rows(tmp_path / "2/rallies.csv")
    assert [(row["winner"], row["unsure"]) for row in final_rows[::3]] == [("", ""), ("Åse (far)", "")]


@pytest.mark.parametrize(
    "names", [("Jokić Jr.", "O'Neal-Smith II"), ("</script><img>a --> b", "=HYPERLINK(1) & <!--")]
)
def test_report_special_characters_in_names_are_escaped(cli, tmp_path, names):
    labels = write_shuttleset(tmp_path / "labels", RALLIES[:5], names)
    assert cli("report", labels, "--out", tmp_path / "a.html", "--csv", tmp_path / "a").code == 0
    texts, tags, parser = [], [], HTMLParser()
    parser.handle_data, parser.handle_starttag = texts.append, lambda tag, _: tags.append(tag)
    parser.feed((tmp_path / "a.html").read_text("utf-8"))
    assert ({*names} <= {*texts}, "img" in tags) == (True, False)
    assert read_page_data(tmp_path / "a.html")["names"] == [*names]
    for table in (tmp_path / "a").glob("*.csv"):
        assert not any(cell.startswith("=") for row in read_rows(table) for cell in (*row, *row.values()))
    assert set(load_match(tmp_path / "a/shots.csv").names) == {*names}


def test_report_spreadsheet_formatted_inputs_write_same_tables(cli, tmp_path, caplog):
    clip = write_captions(tmp_path / "clip.jsonl", RALLIES[:9])
    start_s = RALLIES[8].shots[0].time_s + 0.5
    canonical_files = {
        "corrections": f"start_s,correct_winner\n{start_s},Åse\n",
        "tactics": "patterns:\n  Two: [attack, opponent block]\n",
        "court": "x,y\n" + "".join(f"{x},{y}\n" for x, y in CORNERS.values()),
    }
    spreadsheet_files = {
        "corrections": f"Final\n\nCorrect Winner;Start (s)\n;\nASE;{start_s // 60:.0f}:{start_s % 60:04.1f}",
        "tactics": '{\n\t"Patterns": {"Two": "Attack, Opponent Block"}\n}',
        "court": "Y;X\n" + "".join(f"{y};{x}\n" for x, y in CORNERS.values()).replace(".", ","),
    }

    def run_report(name, files, **write_options):
        for option, text in files.items():
            (tmp_path / option).write_text(text, **write_options)
        options = [f"--{option}={tmp_path / option}" for option in files]
        outputs = "--out", tmp_path / "a.html", "--csv", tmp_path / name
        return cli("report", clip, "--players", "Åse,Bo", *options, *outputs)

    assert run_report("plain", canonical_files, encoding="utf-8").code == 0
    assert run_report("saved", spreadsheet_files, encoding="utf-8-sig", newline="\r\n").code == 0
    for table in ("score_flow.csv", "patterns.csv", "court_map.csv"):
        assert read_rows(tmp_path / "plain" / table) == read_rows(tmp_path / "saved" / table) != []

    alias_bomb = "a0: &a0 {x: 1}\n" + "".join(
        f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(60)
    )
    for option, text, message in [
        ("corrections", "rally,ignore,correct_winer\n1,,Bo\n", "correct_winer, which would not be used"),
        ("corrections", "rally,ignore\n" + "1,x\n" * 5001, "at most 5,000"),
        ("tactics", "patterns:\n  A: [smash]\n  A: [lift]\n", "line 3"),
        ("tactics", "window: 2024-13-45", "tactics"),
        ("tactics", "windows: 3", "windows"),
        ("tactics", alias_bomb, "tactics"),
        ("tactics", "#" * 1_000_001, "the limit"),
    ]:
        result = run_report("rejected", {option: text})
        assert (result.code, message in result.err) == (3, True), result.err
    assert run_report("unused", {"corrections": "rally,winner,ignore\n1,Bo,\n"}).code == 0
    assert "contains no corrections" in caplog.text


def test_report_captions_over_limits_are_rejected(cli, tmp_path, monkeypatch):
    clip = write_captions(tmp_path / "clip.jsonl", RALLIES[:3])
    monkeypatch.setattr(loader, "MAX_SHOTS", 5)
    assert "of at most 5" in cli("report", clip, "--out", tmp_path / "a.html").err
    clip.write_text(clip.read_text().replace('"start_s": 4.0', '"start_s": 1e308'))
    assert "frame 100: start_s is 1e+308" in cli("report", clip, "--out", tmp_path / "a.html").err


def test_reel_misspelled_filter_is_rejected_before_loading(cli, tmp_path):
    result = cli("reel", tmp_path / "absent.mp4", "--ends-with", "lfit", "--out", tmp_path / "reel.mp4")
    assert (result.code, "'lfit' is not a known shot" in result.err) == (3, True)


def test_format_most_frequent_tied_types_are_omitted():
    assert _format_most_frequent(Counter(smash=5, lift=1, drop=1)) == ", most often smash (5)"
    assert _format_most_frequent(Counter(smash=5, lift=1)) == ": smash (5) and lift (1)"


def test_report_unmanaged_directory_or_wrong_format_is_rejected(cli, labels, tmp_path):
    (tmp_path / "shots.csv").write_text("mine")
    assert cli("report", labels, "--out", tmp_path / "a.html", "--csv", tmp_path).code == 6
    assert cli("report", labels, "--out", tmp_path / "a.pdf").code == 6
    assert cli("report", labels, "--out", tmp_path / "a.html", "--video", tmp_path / "shots.csv").code == 4
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("shots.csv", "mine")]


def test_report_single_unlabeled_shot_writes_page(cli, tmp_path):
    (tmp_path / "one.jsonl").write_text('{"frame": 0, "start_s": 0, "end_s": 1, "rally": 0, "text": ""}')
    assert cli("report", tmp_path / "one.jsonl", "--out", tmp_path / "one.html").code == 0
    assert "The hitter of 1 shot is not known" in (tmp_path / "one.html").read_text("utf-8")


def test_write_report_labels_imports_no_torch_or_datasets(labels, tmp_path):
    code = (
        "import sys; from courtside.analysis import load_match; from courtside.report import write_report;"
        "write_report(load_match(sys.argv[1]), sys.argv[2]);"
        "assert not {'torch', 'datasets'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", code, labels, tmp_path / "report.html"], check=True)


@pytest.mark.parametrize(
    ("filters", "predicate"),
    [
        ({"lost_by": "as", "ends_with": "lift"}, lambda r: r.winner == 1 and r.shots[-1].type == "lift"),
        ({"won_by": "BO", "game": [1, 3]}, lambda r: r.winner == 1 and r.game != 2),
        ({"served_by": "Ann", "last_shot_by": "Bo"}, lambda r: r.server == 0 and r.shots[-1].player == 1),
        ({"ends_with": ["Defense", "net-shot"]}, lambda r: r.shots[-1].type in ("lift", "block", "net_shot")),
        ({"contains": "bo: smash"}, lambda r: any((s.player, s.type) == (1, "smash") for s in r.shots)),
        ({"min_shots": 4, "max_shots": 6, "certainty": "sure"}, lambda r: 4 <= len(r.shots) <= 6),
        ({"rally": [2, 7]}, lambda r: r in (RALLIES[1], RALLIES[6])),
        (
            {"pattern": "Ann: counter"},
            lambda r: re.search("(lift|block) smash", " ".join(s.type for s in r.shots if s.player == 0)),
        ),
    ],
)
def test_select_rallies_filters_return_matching_rallies(labels, filters, predicate):
    selected_numbers = [rally.number for rally in select_rallies(load_match(labels), load_tactics(), filters)]
    assert selected_numbers
    assert selected_numbers == [number for number, rally in enumerate(RALLIES, 1) if predicate(rally)]


def test_select_rallies_unknown_or_ambiguous_filter_raises_input_error(labels):
    match = load_match(labels)
    for filters, message in [
        ({"won_by": "Cy"}, "Ann Ås; Bo Li"),
        ({"ends_with": "net"}, "more than one shot"),
        ({"game": "first"}, "expected an integer"),
        ({"winner": "Bo"}, "Unknown filter 'winner'"),
    ]:
        with pytest.raises(InputError, match=message):
            select_rallies(match, load_tactics(), filters)
    assert FILTERS.keys() <= inspect.signature(reel).parameters.keys()


def test_reel_selected_rallies_writes_exact_frames_and_audio(cli, tmp_path):
    rallies = simulate_rallies(["101"])
    labels, output_path = write_shuttleset(tmp_path / "labels", rallies), tmp_path / "reel.mp4"
    first_shots, _, third_shots = (rally.shots for rally in rallies)
    frame_count = round((third_shots[-1].time_s + 1) * FPS)
    video = write_numbered_video(
        tmp_path / "match.mp4", frame_count, audio_codec="aac", beep_s=third_shots[0].time_s
    )
    result = cli(
        "reel",
        labels,
        "--video",
        video,
        "--lost-by",
        "ann",
        "--before",
        1,
        "--after",
        2,
        "--out",
        output_path,
    )
    assert (result.code, "Rallies: 1, 3." in result.err) == (0, True)
    first_clip_frames = range(
        round((first_shots[0].time_s - 1) * FPS), round((first_shots[-1].time_s + 2) * FPS) + 1
    )
    assert read_frame_numbers(decode_all_frames(output_path)) == [
        *first_clip_frames,
        *range(round((third_shots[0].time_s - 1) * FPS), frame_count),
    ]
    assert find_beep_time_s(output_path) == pytest.approx(len(first_clip_frames) / FPS + 1, abs=0.005)

    reel_bytes, short_video = output_path.read_bytes(), write_numbered_video(tmp_path / "short.mp4", 10)
    for options, code, message in [
        (["--out", output_path], 3, "Pass --video"),
        (
            ["--video", video, "--game", 2, "--won-by", "bo", "--out", output_path],
            3,
            "2 pass --won-by, 0 pass --game",
        ),
        (["--video", short_video, "--out", output_path], 3, "ends at 0:00"),
        (["--video", video, "--out", video], 6, "overwrite the input"),
    ]:
        result = cli("reel", labels, *options)
        assert (result.code, message in result.err, output_path.read_bytes()) == (code, True, reel_bytes)


@pytest.mark.slow
def test_report_raw_video_writes_report_by_side_with_court_map(cli, tmp_path):
    package = render_badminton(tmp_path / "package", seed=5, matches=1, rallies=2)
    (video,) = package.glob("videos/*/*.mp4")
    assert cli("report", video, "--out", tmp_path / "report.html", "--csv", tmp_path / "tables").code == 0
    data, reference = read_page_data(tmp_path / "report.html"), load_match(package)
    assert (data["names"], tmp_path / data["video"]["url"]) == (["Far player", "Near player"], video)
    assert [rally["start"] for rally in data["rallies"]] == pytest.approx(
        [r.start_s for r in reference.rallies], abs=0.2
    )
    assert data["reel"].startswith("courtside reel tables/shots.csv --video=package/videos/")
    captions_path = tmp_path / "report.captions.jsonl"
    assert load_match(captions_path).rallies[0].start_s == data["rallies"][0]["start"]
    errors_m = []
    for row in read_rows(tmp_path / "tables/court_map.csv"):
        expected = min(reference.strokes, key=lambda stroke: abs(stroke.shot.start_s - float(row["time_s"])))
        errors_m.append(math.dist(expected.from_m, (float(row["from_x_m"]), float(row["from_y_m"]))))
    assert len(errors_m) > len(reference.strokes) / 2
    assert statistics.median(errors_m) < 0.6
