"""Converting badminton labels, loading the result, and reading hit and track tables.

All inputs are synthetic. The large ones are a BFMD package of 1.8 GB, 60 ShuttleSet matches, 1,800
FineBadminton rallies, a Label Studio export of 20 matches, and tables for two hours at 60 fps.

A baseline only parses the same files with the standard library: `json.load`, or `csv.DictReader` with
`float` on every number. The baseline for `load_dataset` reads its Parquet files with Arrow.
"""

import csv
import json
import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.bfmd_package import CAPTION, MATCH_COUNT, write_package
from benchmarks.cases import BenchmarkCase, PythonCall, SuiteInputs, Workload, build_cli_command
from courtside_core.shot_labels import SIDES
from courtside_core.video.reader import Video
from courtside_core.video_writer import write_video

_STROKES_PER_MATCH, _HITS_PER_RALLY = 900, 10
_VIDEO_SIZE = 32


def build_cases(inputs: SuiteInputs) -> Iterator[BenchmarkCase]:
    directory, scale = inputs.directory / str(inputs.scale), inputs.scale
    write_package(package := directory / "bfmd", 0.18 * scale)
    gigabytes = round(sum(path.stat().st_size for path in package.rglob("*.json")) / 1e9, 2)
    # The matches are identical, so a sixth of them suffices to measure the baseline's throughput.
    json_load = PythonCall(
        partial(_prepare_parse_baseline, sorted(package.rglob("*-match-[23].json"))),
        gigabytes * 2 / MATCH_COUNT,
    )
    yield _build_conversion_case("bfmd", package, gigabytes, "GB", {"json.load": json_load})
    yield BenchmarkCase(
        "open converted BFMD",
        gigabytes,
        "GB",
        "synthetic",
        {
            name: PythonCall(partial(_prepare_dataset_loading, name, package))
            for name in ("load_dataset", "open_dataset")
        },
        {"Arrow": PythonCall(partial(_prepare_dataset_loading, "Arrow", package))},
    )
    for dataset_type, write_source, match_count, baseline in (
        ("shuttleset", _write_shuttleset, 6 * scale, "csv"),
        ("finebadminton", _write_finebadminton, 2 * scale, "json.load"),
        ("label-studio", _write_label_studio, 2 * scale, "json.load"),
    ):
        (source := directory / dataset_type).mkdir()
        write_source(source, match_count)
        parse_baseline = PythonCall(partial(_prepare_parse_baseline, sorted(source.rglob("*.*"))))
        yield _build_conversion_case(
            dataset_type, source, match_count * _STROKES_PER_MATCH, "shots", {baseline: parse_baseline}
        )

    frame_count = 43_200 * scale
    write_video(
        video := directory / "video.mp4",
        [np.zeros((_VIDEO_SIZE, _VIDEO_SIZE, 3), np.uint8)] * frame_count,
        60,
    )
    hits = [{"time_s": f"{n / 60:.2f}", "side": SIDES[n % 2]} for n in range(0, frame_count, 55)]
    points = np.random.default_rng(0).uniform(2, _VIDEO_SIZE, (frame_count, 6)).round(2).tolist()
    columns = [f"{name}_{axis}" for name in ("shuttle", *SIDES) for axis in "xy"]
    tracks = ({"frame": frame, **dict(zip(columns, row, strict=True))} for frame, row in enumerate(points))
    for name, rows, row_count in (("hits", hits, len(hits)), ("tracks", tracks, frame_count)):
        _write_table(path := directory / f"{name}.csv", rows)
        read_call, parse_baseline = (
            PythonCall(partial(_prepare_table_reading, path, video)),
            PythonCall(partial(_prepare_parse_baseline, [path])),
        )
        yield BenchmarkCase(
            f"read {name}", row_count, "rows", "synthetic", {"function": read_call}, {"csv": parse_baseline}
        )


def _build_conversion_case(
    dataset_type: str, source: Path, amount: float, unit: str, baselines: dict[str, PythonCall]
) -> BenchmarkCase:
    fps_options = ["--label-fps", "24"] if dataset_type == "label-studio" else []
    command = build_cli_command("dataset", dataset_type, source, f"{source}-by-command", *fps_options)
    interfaces = {"function": PythonCall(partial(_prepare_conversion, dataset_type, source)), "CLI": command}
    return BenchmarkCase(f"convert {dataset_type}", amount, unit, "synthetic", interfaces, baselines)  # type: ignore[arg-type]


def _prepare_conversion(dataset_type: str, source: Path) -> Workload:
    from dataset_scripts import badminton

    if dataset_type == "label-studio":
        return partial(badminton.convert_label_studio, source, f"{source}-converted", label_fps=24)
    return partial(getattr(badminton, f"convert_{dataset_type}"), source, f"{source}-converted")


def _prepare_parse_baseline(paths: list[Path]) -> Workload:
    def parse_files() -> None:
        for path in paths:
            with path.open(encoding="utf-8", newline="") as file:
                if path.suffix == ".json":
                    json.load(file)
                else:
                    _ = [
                        [float(cell) if cell[:1].isdigit() else cell for cell in row.values()]
                        for row in csv.DictReader(file)
                    ]

    return parse_files


def _prepare_dataset_loading(loader_name: str, package: Path) -> Workload:
    import pyarrow.parquet as pq
    from datasets import disable_progress_bars, load_dataset

    from dataset_scripts.folder import open_dataset

    disable_progress_bars()
    if not (directory := Path(f"{package}-converted")).exists():
        _prepare_conversion("bfmd", package)()
    cache = tempfile.mkdtemp(dir=package.parent)
    return {
        "load_dataset": lambda: len(load_dataset(str(directory), cache_dir=cache)),
        "open_dataset": lambda: [
            open_dataset(directory).load("shots", s) for s in open_dataset(directory).get_splits()
        ],
        "Arrow": lambda: [pq.ParquetFile(path).read() for path in directory.glob("data/shots/*.parquet")],
    }[loader_name]


def _prepare_table_reading(table: Path, video: Path) -> Workload:
    from dataset_scripts.badminton.hit_files import read_hits
    from dataset_scripts.badminton.track_files import read_tracks_file

    return partial(read_hits if table.stem == "hits" else read_tracks_file, table, Video(video))


def _write_table(path: Path, rows: Iterable[dict[str, Any]]) -> None:
    path.parent.mkdir(exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        for row_index, row in enumerate(rows):
            writer.writerows([row.values()] if row_index else [row, row.values()])


def _write_shuttleset(source: Path, match_count: int) -> None:
    rng = np.random.default_rng(0)
    point_names = ("hit", "landing", "player_location", "opponent_location")
    for match in range(match_count):
        strokes = (
            {"rally": n // _HITS_PER_RALLY + 1, "ball_round": n % _HITS_PER_RALLY + 1, "frame_num": 30 * n}
            | {"time": n, "player": "AB"[n % 2], "type": "長球", "backhand": "", "hit_area": 7}
            | {
                f"{point_name}_{axis}": float(rng.integers(720))
                for point_name in point_names
                for axis in "xy"
            }
            for n in range(_STROKES_PER_MATCH)
        )
        _write_table(source / f"match_{match}" / "set1.csv", strokes)
    names = ({"video": f"match_{match}", "winner": "Ann", "loser": "Bo"} for match in range(match_count))
    _write_table(source / "match.csv", names)


def _write_finebadminton(source: Path, match_count: int) -> None:
    comment = CAPTION.replace("[PLAYER]", "The top player")
    hits = [
        {"hit_frame": 25 * n, "hitter": SIDES[n % 2], "hit_type": "clear", "comment": comment}
        for n in range(_HITS_PER_RALLY)
    ]
    rallies = [
        {"video": f"{match:04d}_{rally + 1:03d}.mp4", "fps": 25, "start_frame": 0, "end_frame": 250}
        | {"hitting": hits}
        for match in range(match_count)
        for rally in range(_STROKES_PER_MATCH // _HITS_PER_RALLY)
    ]
    (source / "annotations_en.json").write_text(json.dumps(rallies))


def _write_label_studio(source: Path, match_count: int) -> None:
    intervals = [
        (label, 24 * n + 1, 0) for n in range(_STROKES_PER_MATCH) for label in ("clear", SIDES[n % 2])
    ]
    intervals += [("Rally", 24 * n + 1, 230) for n in range(0, _STROKES_PER_MATCH, _HITS_PER_RALLY)]
    results = [
        {"value": {"ranges": [{"start": start, "end": start + length}], "timelinelabels": [label]}}
        for label, start, length in intervals
    ]
    tasks = [
        {"data": {"video": f"{n}.mp4"}, "annotations": [{"result": results}]} for n in range(match_count)
    ]
    (source / "export.json").write_text(json.dumps(tasks))
