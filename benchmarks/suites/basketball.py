"""Converting NBA_Streaming annotations, reading logs, `commentate --pbp`, and reading the clock.

Annotations: 152 and 1,520 synthetic games. The baseline JSON loader reads only captions and times;
Courtside also parses the captions, resolves names, splits the games and writes the dataset card.

Logs: 10 and 100 copies of the real liveData game if it is available, or else of a synthetic one. pbpstats
(used if it is installed and the log is real) reads events from the typed columns and tracks lineups;
Courtside parses the descriptions and resolves names. `json.loads` is the lower bound for both.

Commentary: 1 and 10 synthetic periods with a clock file. The baseline only parses the two files.

Clock: a real 720p clip, or else a rendered one, looped to at least 15 and 150 s. The baseline only
decodes.
"""

import csv
import json
import math
import random
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import datasets
import numpy as np

from benchmarks.cases import (
    BenchmarkCase,
    PythonCall,
    Runs,
    SuiteInputs,
    Workload,
    build_cli_command,
)
from benchmarks.footage import prepare_decode_baseline, write_looped_video
from courtside.commentary.from_log import commentate_from_log
from courtside_core.video.reader import Video
from courtside_core.video_writer import write_video
from dataset_scripts.basketball.clock import read_clock
from dataset_scripts.basketball.clock.clock_file import ClockRow, read_clock_file, write_clock_file
from dataset_scripts.basketball.nba_pbp import convert_nba_pbp
from dataset_scripts.basketball.nba_streaming import convert_nba_streaming
from dataset_scripts.basketball.play_by_play import read_game_log
from modeling_nbastream.actions import SHOT_BASES, SHOT_MODIFIERS, normalise_action
from modeling_nbastream.facts import ATTRIBUTE_VALUES, EVENT_TYPES, ROLES, Facts
from modeling_nbastream.wording import describe

GAMES, EVENTS_PER_PERIOD, PLAYERS, PLAYERS_PER_GAME = 152, 58, 539, 22
# The (elapsed seconds, team, description) of each event in one 30 s possession. The clock stops for 70 s at
# the foul.
POSSESSION = [
    (9, "ELK", "MISS O. Ball 25' 3PT"),
    (12, "OWL", "K. Marsh REBOUND (Off:0 Def:1)"),
    (20, "OWL", "K. Marsh driving Layup (2 PTS) (I. da Luz 1 AST)"),
    (29, "OWL", "I. da Luz shooting personal FOUL (1 PF)"),
    (29, "ELK", "O. Ball Free Throw 1 of 2 (1 PTS)"),
    (29, "ELK", "MISS O. Ball Free Throw 2 of 2"),
]


def build_cases(inputs: SuiteInputs) -> Iterator[BenchmarkCase]:
    directory = inputs.directory / f"x{inputs.scale}"
    directory.mkdir(exist_ok=True)
    yield _build_annotation_case(inputs, directory)
    yield from _build_log_cases(inputs, directory)
    yield from _build_commentary_cases(inputs, directory)
    yield _build_clock_case(inputs, directory)


def _build_call(function: Callable[..., object], *arguments: object) -> PythonCall:
    return PythonCall(partial(partial, function, *arguments))


def _build_annotation_case(inputs: SuiteInputs, directory: Path) -> BenchmarkCase:
    source, game_count = directory / "release", GAMES * inputs.scale
    _write_release(source, game_count)
    interfaces: Runs = {
        "convert, load_dataset": _build_call(_load_dataset, convert_nba_streaming, source),
        "CLI": build_cli_command("dataset", "nba-streaming", source, directory / "events"),
    }
    return BenchmarkCase(
        "NBA annotations",
        game_count,
        "games",
        "synthetic",
        interfaces,
        {"stock JSON": _build_call(_load_dataset, None, source)},
    )


def _write_release(root: Path, game_count: int) -> None:
    """Write `game_count` games with uniform event types, which makes captions longer than real ones."""
    rng = random.Random(0)
    syllables = ["bel", "dor", "ka", "lin", "mar", "no", "ren", "sa", "tor", "vić"]
    player_names = [
        f"{rng.choice('ABCDJKMT')}. {''.join(rng.sample(syllables, 3)).title()}" for _ in range(PLAYERS)
    ]
    slots = {role: f"{{{index}}}" for index, role in enumerate(ROLES)}

    def build_template() -> str:
        action = normalise_action("shot", f"{rng.choice(SHOT_MODIFIERS)} {rng.choice(SHOT_BASES)}")
        attributes = [rng.choice(values[1:]) for values in ATTRIBUTE_VALUES.values()]
        return describe(Facts.from_labels(rng.choice(EVENT_TYPES), action, attributes, slots))

    templates = [build_template() for _ in range(4 * EVENTS_PER_PERIOD * GAMES)]
    for game in range(game_count):
        directory, names = root / f"00299{game:05d}", rng.sample(player_names, PLAYERS_PER_GAME)
        directory.mkdir(parents=True, exist_ok=True)
        for period in range(1, 5):
            captions = (
                t.format(*rng.sample(names, len(ROLES))) for t in rng.sample(templates, EVENTS_PER_PERIOD)
            )
            entries = [
                {"caption": text, "start_time": 30.0 * n, "end_time": 30.0 * n + 7}
                for n, text in enumerate(captions)
            ]
            (directory / f"Q{period}.json").write_text(json.dumps(entries))


def _load_dataset(convert: Callable[[Path, Path], object] | None, source: Path) -> None:
    datasets.disable_progress_bars()
    with tempfile.TemporaryDirectory() as temporary_directory:
        if convert is None:
            datasets.load_dataset(str(source), data_files="*/*.json", cache_dir=temporary_directory)
        else:
            convert(source, Path(temporary_directory, "out"))
            datasets.load_dataset(f"{temporary_directory}/out", cache_dir=temporary_directory)


def _build_log_cases(inputs: SuiteInputs, directory: Path) -> Iterator[BenchmarkCase]:
    real_paths, game_count = inputs.find_real_files("nba_pbp/live_*.json"), 10 * inputs.scale
    log = json.loads(real_paths[0].read_text()) if real_paths else _build_synthetic_log(4)
    # The directory layout that pbpstats expects.
    (season_directory := directory / "pbp").mkdir(exist_ok=True)
    paths = [season_directory / f"live_00220{game:05d}.json" for game in range(game_count)]
    for path in paths:
        log["game"]["gameId"] = path.stem[-10:]
        path.write_text(json.dumps(log))
    baselines = {"json.loads": _build_call(_read_all_files, _parse_json, paths)}
    if real_paths and find_spec("pbpstats"):
        baselines["pbpstats"] = PythonCall(partial(_prepare_pbpstats, paths))
    source = "real liveData" if real_paths else "synthetic"
    interfaces = {"read_game_log": _build_call(_read_all_files, read_game_log, paths)}
    yield BenchmarkCase("reading logs", game_count, "games", source, interfaces, baselines, repeats=3)
    conversion_interfaces: Runs = {
        "convert, load_dataset": _build_call(_load_dataset, convert_nba_pbp, season_directory),
        "CLI": build_cli_command("dataset", "nba-pbp", season_directory, directory / "plays"),
    }
    yield BenchmarkCase("logs to a dataset", game_count, "games", source, conversion_interfaces, baselines)


def _build_synthetic_log(period_count: int) -> dict[str, dict[str, object]]:
    actions = [
        {"period": period, "clock": start_s - elapsed_s, "team": team, "description": description}
        for period in range(1, period_count + 1)
        for start_s in range(720, 0, -30)
        for elapsed_s, team, description in POSSESSION
    ]
    return {"game": {"actions": actions}}


def _read_all_files(read: Callable[[Path], object], paths: list[Path]) -> None:
    for path in paths:
        read(path)


def _parse_json(path: Path) -> object:
    return json.loads(path.read_bytes())


def _prepare_pbpstats(paths: list[Path]) -> Workload:
    from pbpstats.data_loader import LiveEnhancedPbpFileLoader, LiveEnhancedPbpLoader

    def read_log(path: Path) -> object:
        return LiveEnhancedPbpLoader(path.stem[-10:], LiveEnhancedPbpFileLoader(str(path.parents[1])))

    return partial(_read_all_files, read_log, paths)


def _build_commentary_cases(inputs: SuiteInputs, directory: Path) -> Iterator[BenchmarkCase]:
    log, clock, video = directory / "log.json", directory / "clock.csv", directory / "game.mp4"
    log.write_text(json.dumps(_build_synthetic_log(inputs.scale)))
    clock_states = [
        (period, start_s - (min(step // 5, 29) if step < 495 else 30))
        for period in range(1, inputs.scale + 1)
        for start_s in range(720, 0, -30)
        for step in range(500)
    ]
    write_clock_file(clock, (ClockRow(step / 5, *row) for step, row in enumerate(clock_states)))
    # With a clock file, only the video's duration is read.
    write_video(video, [np.zeros((16, 16, 3), np.uint8)] * (len(clock_states) // 5), 1)
    parse_baselines = {"json and csv": _build_call(_parse_log_and_clock, log, clock)}
    interfaces: Runs = {
        "commentate_from_log": _build_call(_commentate_video, video, log, clock),
        "CLI": build_cli_command(
            "commentate", video, "--pbp", log, "--clock", clock, "--out", directory / "game.srt"
        ),
    }
    yield BenchmarkCase(
        "commentate --pbp --clock",
        inputs.scale,
        "periods",
        "synthetic",
        interfaces,
        parse_baselines,
        repeats=3,
    )
    read_interfaces = {"read_clock_file": _build_call(read_clock_file, clock)}
    yield BenchmarkCase(
        "reading a clock file",
        len(clock_states),
        "rows",
        "synthetic",
        read_interfaces,
        parse_baselines,
        repeats=3,
    )


def _parse_log_and_clock(log: Path, clock: Path) -> object:
    return _parse_json(log), list(csv.reader(clock.read_text().splitlines()))


def _commentate_video(video: Path, log: Path, clock: Path) -> object:
    return list(commentate_from_log(video, log, clock=clock))


def _build_clock_case(inputs: SuiteInputs, directory: Path) -> BenchmarkCase:
    real_paths = [path for path in inputs.find_real_files("nba_clips/*.mp4") if Video(path).height == 720]
    rendered_directory = inputs.directory / "rendered"
    if not real_paths and not rendered_directory.exists():
        subprocess.run(
            build_cli_command(
                "render", "basketball", rendered_directory, "--games", 1, "--minutes", 0.5
            ).arguments,
            check=True,
        )
    clip = real_paths[0] if real_paths else next(rendered_directory.glob("*/Q1.mp4"))
    duration_s = Video(clip).duration_s
    repeat_count = math.ceil(15 / duration_s) * inputs.scale
    video = write_looped_video(clip, directory / "broadcast.mp4", repeat_count)
    interfaces: Runs = {
        "read_clock": _build_call(_read_clock, video),
        "CLI": build_cli_command("clock", video, "--out", directory / "read.csv"),
    }
    decode_baselines = {"decoding alone": PythonCall(partial(prepare_decode_baseline, video))}
    return BenchmarkCase(
        "clock",
        round(repeat_count * duration_s),
        "s",
        "real 720p" if real_paths else "rendered 360p",
        interfaces,
        decode_baselines,
    )


def _read_clock(video: Path) -> object:
    return {"rows read": sum(row.clock_s is not None for row in read_clock(video))}
