"""The columns of every badminton dataset. A value that the source lacks is null.

Frames count from 0 in `video`, games from 1, and rallies from 0 within their game. Every x and y is a
fraction of the frame's width or height.
"""

import numpy as np
import pyarrow as pa
from datasets import Array2D, Array3D, Dataset, Features, List, Value

from courtside_core.shot_labels import CUE_SHAPES

_TEXT, _INTEGER, _FLAG = Value("string"), Value("int32"), Value("bool")
_SECONDS, _FLOAT = Value("float64"), Value("float32")
_POINTS = List(List(_FLOAT))
_MATCH = {"source": _TEXT, "match": _TEXT, "discipline": _TEXT, "video": _TEXT}
_RALLY = {"game": _INTEGER, "rally": _INTEGER}
_TIMESTAMP = {"frame": _INTEGER, "time_s": _SECONDS}
_SPAN = {"start_frame": _INTEGER, "end_frame": _INTEGER, "start_s": _SECONDS, "end_s": _SECONDS}
_SIZE = {"width": _INTEGER, "height": _INTEGER}

SHOTS = Features(
    {
        "shot_id": _TEXT,
        **_MATCH,
        **_TIMESTAMP,
        **_RALLY,
        "side": _TEXT,
        "player": _TEXT,
        "shot_type": _TEXT,
        "source_shot_type": _TEXT,
        "caption": _TEXT,
        "source_caption": _TEXT,
        "trajectory": List(_TEXT),
        "region": List(_TEXT),
        "intent": List(_TEXT),
        "hand": _TEXT,
        "direction": _TEXT,
        "hit_x": _FLOAT,
        "hit_y": _FLOAT,
        "landing_x": _FLOAT,
        "landing_y": _FLOAT,
        "last_shot": _FLAG,
        "rally_winner": _TEXT,
        **_SIZE,
        "cue_offsets_s": List(_FLOAT),
        # Lists of time steps, not arrays with a dynamic first dimension: `datasets` converts a null array
        # to NaN, and cannot slice a column that mixes nulls with arrays.
        "positions": List(Array2D(CUE_SHAPES["positions"], "float32")),
        "poses": List(Array3D(CUE_SHAPES["poses"], "float32")),
        "shuttle": _POINTS,
    }
)
RALLIES = Features(
    {
        **_MATCH,
        **_RALLY,
        **_SPAN,
        "shot_count": _INTEGER,
        "starts_with_serve": _FLAG,
        "winner": _TEXT,
        "player1_score": _INTEGER,
        "player2_score": _INTEGER,
    }
)
SEGMENTS = Features({**_MATCH, "kind": _TEXT, **_SPAN})
EVENTS = Features({**_MATCH, "kind": _TEXT, **_TIMESTAMP, **_RALLY, "shot_type": _TEXT})
MATCHES = Features(
    {
        **_MATCH,
        "tournament": _TEXT,
        "fps": Value("float64"),
        "duration_s": _SECONDS,
        **_SIZE,
        "player1": _TEXT,
        "player2": _TEXT,
        "game1_top_player": _TEXT,
        "winner": _TEXT,
        "game_scores": List(List(_INTEGER)),
        "rally_count": _INTEGER,
        "shot_count": _INTEGER,
        "court": _POINTS,
        "net": _POINTS,
        "court_frames": List(_INTEGER),
        "court_by_frame": List(_POINTS),
    }
)

CONFIGS = {"shots": SHOTS, "rallies": RALLIES, "segments": SEGMENTS, "events": EVENTS, "matches": MATCHES}


def cue_arrays(shots: Dataset, index: int) -> dict[str, np.ndarray | None]:
    """Return the cues of the shot at `index` as float32 arrays or None, read directly from Arrow.

    In a loop, pass `shots.with_format("arrow")` to avoid setting the format for each shot.
    """
    row = (shots if shots.format["type"] == "arrow" else shots.with_format("arrow"))[index]
    shapes = {"cue_offsets_s": (), **CUE_SHAPES}
    return {name: _convert_to_numpy(row[name][0].values, shape) for name, shape in shapes.items()}


def _convert_to_numpy(steps: pa.Array | None, shape: tuple[int, ...]) -> np.ndarray | None:
    if steps is None:
        return None
    values = steps.storage if isinstance(steps, pa.ExtensionArray) else steps
    for _ in shape:
        values = values.flatten()
    return values.to_numpy(zero_copy_only=False, writable=True).reshape(-1, *shape)
