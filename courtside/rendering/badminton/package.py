"""Writing rendered matches as a package in BFMD's layout."""

import csv
import logging
from pathlib import Path

import msgspec
import numpy as np

from courtside.rendering.validation import reject_user_files, validate_settings
from courtside_core.files import PathLike, write_directory_atomically
from courtside_core.video_writer import write_video

from .animation import animate_match
from .annotations import PLAYER_NAMES, build_annotation_files
from .drawing import Venue, build_venue, draw_frames
from .simulation import RenderedMatch, simulate_match

logger = logging.getLogger(__name__)

MARKER = "rendered.json"
_TOURNAMENT = "Rendered"
_FILE_NAME_PATTERN = r"Rendered-seed-\d+-match-\d+(_court)?\.(mp4|json)"
_LIMITS = {
    "seed": (0, 2**63 - 1),
    "matches": (1, 999),
    "rallies": (1, 999),
    "width": (128, 3840),
    "fps": (20, 120),
}


def render_badminton(
    out: PathLike, *, seed: int = 0, matches: int = 3, rallies: int = 4, width: int = 640, fps: int = 30
) -> Path:
    """Render singles matches with exact labels to the directory `out`, in BFMD's layout, and return it.

    Each match has `rallies` rallies, or fewer if it ends first. Frames are 16:9 and `width` pixels wide. The
    output is deterministic for the same arguments. An earlier rendering in `out` is replaced.

    Raises:
        InputError: If a setting is out of range.
        OutputError: If `out` contains other files.
    """
    settings = {"seed": seed, "matches": matches, "rallies": rallies, "width": width, "fps": fps}
    validate_settings(settings, _LIMITS)
    height = 2 * round(width * 9 / 32)
    with write_directory_atomically(out, MARKER) as directory:
        reject_user_files([Path(out, "videos"), Path(out, "annotations")], _FILE_NAME_PATTERN)
        rendered_matches = {}
        for match_number in range(1, matches + 1):
            name = f"Rendered-seed-{seed}-match-{match_number:03d}"
            rng = np.random.default_rng([seed, match_number])
            venue = build_venue(rng, width, height)
            rendered_matches[name] = simulate_match(rng, rallies, fps)
            _write_match(directory, name, rendered_matches[name], venue)
            logger.info(
                "Rendered match %d of %d (%d frames)",
                match_number,
                matches,
                rendered_matches[name].num_frames,
            )
        _write_index(directory / "match_index.csv", rendered_matches)
        note = "Rendered by Courtside. No real footage, people or matches; captions are worded by rule."
        _write_json(directory / MARKER, {"rendered": True, "sport": "badminton", "note": note, **settings})
    return Path(out)


def _write_match(directory: Path, name: str, match: RenderedMatch, venue: Venue) -> None:
    tracks = animate_match(match, venue.camera)
    for path, content in build_annotation_files(name, match, tracks, venue.camera).items():
        _write_json(directory / "annotations" / path, content)
    video_path = directory / "videos" / _TOURNAMENT / f"{name}.mp4"
    write_video(video_path, draw_frames(match, tracks, venue), match.fps, preset="ultrafast", crf=20)


def _write_json(path: Path, content: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(msgspec.json.encode(content))


def _write_index(path: Path, matches: dict[str, RenderedMatch]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["match_name", "tournament", *PLAYER_NAMES, "num_rallies"])
        for name, match in matches.items():
            writer.writerow([name, _TOURNAMENT, *PLAYER_NAMES.values(), len(match.rallies)])
        writer.writerow(["TOTAL", "", "", "", sum(len(match.rallies) for match in matches.values())])
