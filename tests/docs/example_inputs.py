"""Synthetic inputs for the docs' examples. An example that reads a new path needs an entry in `WRITERS`."""

import json
import shutil
from functools import partial
from itertools import chain, repeat
from pathlib import Path

import av
import numpy as np

from courtside.bundled.repo import write_bundled_repo
from courtside.rendering import render_badminton, render_basketball
from courtside.training import load_recipe
from courtside.training.runs import train_model
from courtside_core.records import Shot
from courtside_core.video.reader import Video
from courtside_core.video_writer import write_video
from courtside_core.writers.outputs import open_writers
from dataset_scripts.badminton import convert_bfmd
from dataset_scripts.basketball.nba_streaming import convert_nba_streaming
from dataset_scripts.basketball.periods import load_periods
from dataset_scripts.folder import open_dataset
from dataset_scripts.splits import SplitOptions
from tests.utils import synthetic_logs, synthetic_match
from tests.utils.bfmd_package import build_mark, build_task
from tests.utils.toy_basketball_dataset import write_toy_game

FPS = 24
GAME_IDS = ("0022500001", "0022500002", "0022500003")


class InputCache:
    """Writes each input once, on first use."""

    def __init__(self, directory):
        self.directory = directory

    def get_path(self, name):
        path = self.directory / name
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            WRITERS[name](self, path)
        return path

    def copy_inputs(self, names, page):
        """Copy to the working directory those of `names` that have a writer and do not exist yet."""
        for name in map(Path, names):
            for path in (name, *name.parents):
                keys = WRITERS.keys() & {f"{page.stem}/{path}", str(path)}
                if keys and not path.exists():
                    _copy(self.get_path(max(keys, key=len)), path)


def _copy(source, destination):
    destination.parent.mkdir(parents=True, exist_ok=True)
    (shutil.copytree if source.is_dir() else shutil.copyfile)(source, destination)


def _copy_match(name, pattern, cache, path):
    _copy(min(cache.get_path(name).glob(pattern)), path)


def _copy_input(name, cache, path):
    _copy(cache.get_path(name), path)


def _write_shots(cache, path):
    """Three rallies, 15 s apart. The far player serves each, so the near player's lifts lose."""
    rally_shots = [(0.5, "top", "serve", "Momota"), (1.0, "bottom", "lift", "Axelsen")]
    with open_writers([path], record_type=Shot, video=None) as writers:
        for rally in range(3):
            for offset_s, side, shot_type, player in rally_shots:
                time_s = rally * 15 + offset_s
                fields = (round(time_s * FPS), time_s, time_s + 0.5, rally, side, shot_type, 0.9, "A shot.")
                writers.write(Shot(*fields, player=player))


def _write_match_with_break(cache, path):
    """The rendered rally, and then black frames for long enough to hold the rallies of shots.jsonl."""
    with Video(cache.get_path("match.mp4")) as video:
        rally = (frame.pixels for frame in video.stream())
        black = np.zeros((video.height, video.width, 3), np.uint8)
        write_video(path, chain(rally, repeat(black, 35 * FPS)), FPS, preset="ultrafast")


def _write_label_studio_export(cache, path):
    tasks = []
    for labels in sorted(cache.get_path("BFMD_data").glob("annotations/caption/*.json")):
        results = []
        for shot in json.loads(labels.read_bytes())["shots"]:
            caption = {"text": [f"[PLAYER] plays a {shot['shot_type']}."]}
            results.append(build_mark("hit", shot["frame"] + 1) | {"id": shot["frame"]})
            results.append({"id": shot["frame"], "from_name": "shotDescriptionClean", "value": caption})
        tasks.append(build_task(results, f"{labels.stem}.mp4"))
    path.write_text(json.dumps(tasks))


def _write_shuttleset(cache, path):
    match = "Anders_Antonsen_Viktor_Axelsen_Final"
    synthetic_match.write_shuttleset(path, synthetic_match.simulate_rallies()).rename(path / match)
    for table in path.glob("*.csv"):
        synthetic_match.write_rows(
            table, [row | {"video": match} for row in synthetic_match.read_rows(table)]
        )


def _write_shot_predictions(cache, path):
    shots = open_dataset(cache.get_path("data/bfmd")).load("shots", "test")
    synthetic_match.write_rows(
        path, [{"shot_id": shot["shot_id"], "text": "[PLAYER] serves."} for shot in shots]
    )


def _write_nba_streaming(cache, path):
    for seed, game_id in enumerate(GAME_IDS):
        write_toy_game(path / game_id, seed, with_ball=False)


def _write_nba_dataset(cache, path):
    splits = SplitOptions(test=GAME_IDS[:1], validation=GAME_IDS[1:2])
    convert_nba_streaming(cache.get_path("NBA_Streaming"), path, splits=splits)


def _write_commentary_predictions(cache, path):
    rows = [
        {
            "game": GAME_IDS[0],
            "period": 1,
            "start_s": event.start_s,
            "end_s": event.end_s,
            "text": "A basket.",
        }
        for period in load_periods(cache.get_path("data/nba"), "test")
        for event in period.events
    ]
    if path.suffix == ".csv":
        synthetic_match.write_rows(path, rows)
    else:
        path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))


def _write_videos(cache, path):
    """The videos of both export.json and NBA_Streaming."""
    shutil.copytree(cache.get_path("BFMD_data") / "videos" / "Rendered", path)
    for video in cache.get_path("NBA_Streaming").glob("*/*.mp4"):
        _copy(video, path / video.parent.name / video.name)


def _write_rosters(cache, path):
    for game_id in GAME_IDS:
        synthetic_match.write_rows(path / f"{game_id}.csv", [{"name": "Ann Alder"}, {"name": "Bo Birch"}])


def _write_log_table(cache, path):
    actions = json.loads(cache.get_path("playbyplay.json").read_bytes())["game"]["actions"]
    columns = list(dict.fromkeys(key for action in actions for key in action))
    synthetic_logs.write_csv_records(path, [dict.fromkeys(columns, "") | action for action in actions])


def _write_transport_stream(cache, path):
    with av.open(cache.get_path("game.mp4")) as source, av.open(path, "w") as destination:
        stream = destination.add_stream("libx264", rate=5, width=128, height=72)
        for frame in source.decode(video=0):
            destination.mux(stream.encode(frame))
        destination.mux(stream.encode())


def _train(recipe, dataset, cache, path, changes=()):
    train_model(load_recipe(recipe, changes), path, data=dataset and cache.get_path(dataset))


def _train_adapter(cache, path):
    changes = [f"model.init_from={cache.get_path('runs/paper')}", "lora.rank=2"]
    _train("bfmd-paper", "data/bfmd", cache, path, changes)


def _write_text(text, cache, path):
    path.write_text(text)


# A key that starts with the name of a page applies to that page alone.
WRITERS = {
    "rendered-match": lambda _, path: render_badminton(path, matches=1, rallies=1, fps=FPS),
    "match.mp4": partial(_copy_match, "rendered-match", "videos/*/*.mp4"),
    "rally.mp4": partial(_copy_input, "match.mp4"),
    "badminton/match.mp4": _write_match_with_break,
    "badminton/shots.jsonl": _write_shots,
    "hits.csv": partial(_write_text, "frame\n20\n45\n"),
    "tracknet.csv": partial(_write_text, "Frame,Visibility,X,Y\n0,1,500,200\n1,1,510,190\n2,0,0,0\n"),
    "BFMD_data": lambda _, path: render_badminton(path, matches=3, rallies=2, width=128, fps=FPS),
    "export.json": _write_label_studio_export,
    "ShuttleSet": _write_shuttleset,
    "videos": _write_videos,
    "data/bfmd": lambda cache, path: convert_bfmd(cache.get_path("BFMD_data"), path),
    "publishing/data/mine": partial(_copy_input, "data/bfmd"),
    "other-system.csv": _write_shot_predictions,
    "badminton-repo": lambda _, path: write_bundled_repo(path),
    "README/badminton": partial(_copy_input, "badminton-repo"),
    "runs/paper": partial(_train, "bfmd-paper", "data/bfmd"),
    "runs/mine": partial(_copy_input, "runs/paper"),
    "runs/tiny": partial(_copy_input, "runs/paper"),
    "runs/tuned": _train_adapter,
    "rendered-game": lambda _, path: render_basketball(path, games=1, periods=3, minutes=0.4, fps=5),
    "game.mp4": partial(_copy_match, "rendered-game", "*/Q1.mp4"),
    "quarter.mp4": partial(_copy_input, "game.mp4"),
    "q3.mp4": partial(_copy_match, "rendered-game", "*/Q3.mp4"),
    "playbyplay.json": partial(_copy_match, "rendered-game", "*/playbyplay.json"),
    "boxscore.json": partial(_copy_match, "rendered-game", "*/boxscore.json"),
    "boxscores": _write_rosters,
    "log.csv": _write_log_table,
    "NBA_Streaming": _write_nba_streaming,
    "camera.ts": _write_transport_stream,
    "data/nba": _write_nba_dataset,
    "lines.jsonl": _write_commentary_predictions,
    "runs/nba": partial(_train, "nbastream-paper", "data/nba"),
    "runs/commentator": partial(_copy_input, "runs/nba"),
    "runs/expander": partial(_train, "nba-expander", "data/nba"),
}
