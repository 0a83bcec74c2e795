"""Any number of synthetic badminton shots, without video, as labels or as captions."""

import json
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np

from courtside.rendering.badminton.simulation import simulate_match

FPS = 30
_PAUSE_S = 20


def generate_shots(rally_count: int, seed: int = 0) -> list[dict[str, Any]]:
    """Return the entries of a BFMD caption file, simulating as many matches as `rally_count` requires."""
    rallies = (
        (match_index, rally)
        for match_index in count()
        for rally in simulate_match(np.random.default_rng([seed, match_index]), rally_count, FPS).rallies
    )
    shots: list[dict[str, Any]] = []
    for match_index, rally in islice(rallies, rally_count):
        start = (shots[-1]["frame"] if shots else 0) + _PAUSE_S * FPS
        shots += [
            {
                "frame": start + shot.frame - rally.start,
                "game": 3 * match_index + rally.game,
                "rally": rally.number,
                "shot_type": shot.shot_type,
                "side": shot.side,
                "player": rally.players[shot.side],
                "rally_winner": rally.winner,
                "captions": {"refined": shot.caption},
            }
            for shot in rally.shots
        ]
    return shots


def write_labels(package: Path, name: str, shots: list[dict[str, Any]]) -> Path:
    path = package / "annotations" / "caption" / f"{name}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"player1": "player1", "player2": "player2", "shots": shots}))
    return path


def write_captions(path: Path, shots: list[dict[str, Any]]) -> Path:
    """Write `shots` in the format of `courtside caption`, without names, games or winners."""
    with path.open("w") as file:
        for shot in shots:
            times = dict.fromkeys(("start_s", "end_s"), shot["frame"] / FPS)
            fields = {name: shot[name] for name in ("frame", "rally", "side", "shot_type")}
            print(json.dumps(fields | times | {"text": shot["captions"]["refined"]}), file=file)
    return path
