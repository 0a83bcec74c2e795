"""The systems under test. Each maps a clip's input files to a list of JSON records.

They call the documented functions with default options. This file is part of the fingerprint of saved
predictions, so it must hold all benchmark code that a prediction depends on.
"""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from courtside.captioning import caption_video, load_captioner
from courtside.commentary.from_log import commentate_from_log
from courtside.tracking import find_tracks
from courtside_core.records import Commentary
from courtside_core.video.reader import Video
from modeling_nbastream.facts import Play
from modeling_nbastream.text.parser import parse_commentary

from .clips import ClipInputs

Records = list[dict[str, Any]]
PredictFunction = Callable[[ClipInputs], Records]

_get_captioner = cache(load_captioner)


def predict_shots(inputs: ClipInputs) -> Records:
    """Return the `Shot` records of `courtside caption VIDEO`."""
    return [asdict(shot) for shot in caption_video(inputs.video, _get_captioner())]


def predict_shuttle(inputs: ClipInputs) -> Records:
    """Return the shuttle positions of `courtside track VIDEO`, as fractions of the frame size."""
    with Video(inputs.video) as video:
        return [
            {"frame": int(frame), "x": float(position[0]), "y": float(position[1])}
            for tracks in find_tracks(video)
            for frame, position in zip(tracks.frames, tracks.shuttle, strict=True)
            if np.isfinite(position).all()
        ]


def predict_commentary_from_log(inputs: ClipInputs) -> Records:
    """Return the lines of `courtside commentate VIDEO --pbp LOG`, each with the actions that it states."""
    assert inputs.log is not None
    # BARD's file names contain the teams, the game id and the action number, so the product gets copies.
    with tempfile.TemporaryDirectory() as directory:
        video = shutil.copyfile(inputs.video, Path(directory, f"clip{inputs.video.suffix}"))
        log = shutil.copyfile(inputs.log, Path(directory, f"log{inputs.log.suffix}"))
        return [build_line_record(line) for line in commentate_from_log(video, log)]


def predict_constant_actions(inputs: ClipInputs) -> Records:
    """Return the baseline that ignores `inputs`: a missed two-pointer and a rebound."""
    actions = [{"action": action, "player": None} for action in ("2pt_missed", "rebound")]
    return [{"actions": actions, "unparsed": []}]


def build_line_record(line: Commentary) -> dict[str, Any]:
    """Return `line` with the `actions` that its text states and the `unparsed` parts of that text."""
    facts = parse_commentary(line.text)
    actions = [
        {"action": action, "player": player} for play in facts.plays for action, player in _iter_actions(play)
    ]
    return asdict(line) | {"actions": actions, "unparsed": list(facts.unparsed)}


def _iter_actions(play: Play) -> Iterator[tuple[str, str | None]]:
    """Yield (action, player) in BARD's terms, where a block and a steal are two actions each."""
    result = {True: "made", False: "missed", None: "attempted"}[play.made]
    if play.kind == "shot":
        yield f"{play.points}pt_{result}" if play.points else f"shot_{result}", play.player
        if play.blocked:
            yield "block", play.opponent
    elif play.kind == "free_throw":
        yield f"freethrow_{result}", play.player
    else:
        yield play.kind, play.player
        if play.kind == "steal":
            yield "turnover", play.opponent
