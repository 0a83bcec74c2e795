"""Inference Endpoints handler that runs this repo's pipeline. It does not import Courtside.

A request is JSON: `{"inputs": "<a video file, in base64>", "parameters": {...}}`. The response is a list of
shots or commentary lines. An invalid request raises an error, which the endpoint reports as HTTP 400.
"""

import base64
import json
import tempfile
from pathlib import Path
from typing import Any

import av
from transformers import pipeline

MAX_VIDEO_MB = 100
MAX_MINUTES = 15

_MAX_ITEMS = 2000
_MAX_BEAMS = 8
# Only self-contained formats are allowed: a playlist would make FFmpeg open the paths and URLs that it lists.
_CONTAINERS = "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,mxf"
# PyAV 18 rejects a file whose metadata is not UTF-8.
_METADATA_OPTIONS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}


def _is_typed_list(value: Any, *item_types: type) -> bool:
    return (
        type(value) is list and len(value) <= _MAX_ITEMS and all(type(item) in item_types for item in value)
    )


# Allowlist of pipeline parameters. Strings are rejected, because the pipeline could open one as a path.
_PARAMETERS = {
    "shot-captioning": {
        "hits": (f"a list of up to {_MAX_ITEMS} frames or objects", lambda v: _is_typed_list(v, int, dict)),
        "num_beams": (f"a number from 1 to {_MAX_BEAMS}", lambda v: type(v) is int and 1 <= v <= _MAX_BEAMS),
    },
    "live-commentary": {
        "roster": (f"a list of up to {_MAX_ITEMS} names or objects", lambda v: _is_typed_list(v, str, dict)),
        "generate": ("true or false", lambda v: type(v) is bool),
    },
}


class EndpointHandler:
    def __init__(self, path: str = "") -> None:
        (self._task,) = json.loads(Path(path, "config.json").read_bytes())["custom_pipelines"]
        self._pipeline = pipeline(self._task, model=str(Path(path)), trust_remote_code=True)

    def __call__(self, data: dict[str, Any]) -> list[dict[str, Any]]:
        if not isinstance(data, dict) or not isinstance(data.get("inputs"), str):
            raise ValueError('Expected JSON such as {"inputs": "<a video file, in base64>"}.')
        parameters = self._validate_parameters(data.get("parameters") or {})
        with tempfile.TemporaryDirectory() as directory:
            video = Path(directory, "inputs")
            video.write_bytes(_decode_video(data["inputs"]))
            validate_video_container(video)
            return list(self._pipeline(str(video), progress=_validate_duration, **parameters))

    def _validate_parameters(self, parameters: Any) -> dict[str, Any]:
        validators = _PARAMETERS[self._task]
        if not isinstance(parameters, dict) or not parameters.keys() <= validators.keys():
            raise ValueError(
                f"parameters is {parameters!r:.80}; expected an object of {' and '.join(validators)}."
            )
        for name, value in parameters.items():
            expected, is_valid = validators[name]
            if not is_valid(value):
                raise ValueError(f"The parameter {name} is {value!r:.80}; expected {expected}.")
        return parameters


def validate_video_container(path: Path) -> None:
    """Raise `ValueError` unless `path` is a self-contained video. No referenced file or URL is opened."""
    options = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "none"}
    try:
        with path.open("rb") as file:
            av.open(file, container_options=options, **_METADATA_OPTIONS).close()
    except (av.FFmpegError, OSError) as error:
        raise ValueError(
            f"{path.name} is not a complete video file. Send an MP4, MOV, MKV, WebM, AVI or TS file, "
            "not a link or a playlist."
        ) from error


def _decode_video(text: str) -> bytes:
    text = "".join(text.split())  # The base64 command wraps its lines.
    if (size_mb := len(text) * 3 / 4 / 2**20) > MAX_VIDEO_MB:
        raise ValueError(f"The video has {size_mb:.1f} MB; the limit is {MAX_VIDEO_MB}. Send it in parts.")
    try:
        return base64.b64decode(text, validate=True)
    except ValueError as error:
        raise ValueError(
            "inputs is not base64. Send the video file's content in base64; paths and URLs are not opened."
        ) from error


def _validate_duration(done_s: float, total_s: float | None) -> None:
    """Raise `ValueError` beyond `MAX_MINUTES`. The size limit alone would allow hours of video."""
    if max(done_s, total_s or 0) > 60 * MAX_MINUTES:
        raise ValueError(f"The video is longer than {MAX_MINUTES} minutes, the limit. Send it in parts.")
