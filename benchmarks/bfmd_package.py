"""A synthetic package in BFMD's shape, of any size."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from courtside_core.shot_labels import SHOT_TYPES, SIDES

MATCH_COUNT = 12
RALLY_FRAMES, PAUSE_FRAMES, HITS_PER_RALLY = 330, 900, 11
CAPTION = "[PLAYER] " + " ".join(["plays a tight spinning net shot from the forecourt"] * 4)


def build_match_files(rally_count: int) -> dict[str, Any]:
    """Return the annotation files of one singles match. Floats have full precision, like model output."""
    rng = np.random.default_rng(0)
    spans = [(start, start + RALLY_FRAMES - 1) for start in range(60, 10**7, RALLY_FRAMES + PAUSE_FRAMES)]
    spans = spans[:rally_count]
    hits: list[dict[str, Any]] = [
        {"frame": start + 10 + 28 * hit, "shot_type": SHOT_TYPES[hit], "side": SIDES[hit % 2]}
        | {"player": "AB"[hit % 2], "game": 1, "rally": rally}
        for rally, (start, _) in enumerate(spans)
        for hit in range(HITS_PER_RALLY)
    ]
    intervals = [("Rally", *span) for span in spans]
    intervals += [(label, hit["frame"], hit["frame"]) for hit in hits for label in ("hit", hit["shot_type"])]
    results = [
        {"value": {"ranges": [{"start": start, "end": end}], "timelinelabels": [label]}}
        for label, start, end in intervals
    ]

    def build_track(label: str) -> dict[str, Any]:
        sequence = [
            {"frame": frame, "x": x, "y": y, "width": width, "height": height, "enabled": True}
            for start, end in spans
            for frame, (x, y, width, height) in enumerate((50 * rng.random((end - start, 4))).tolist(), start)
        ]
        return {"value": {"labels": [label], "sequence": sequence}}

    def build_pose() -> dict[str, Any]:
        return {"bbox": (720 * rng.random(4)).tolist(), "keypoints": rng.random((17, 3)).tolist()}

    videos = {
        f"rally_{rally:03d}_{start}_{end}": {"fps": 30.0, "width": 1280, "height": 720}
        | {"frames": {str(frame): [build_pose(), build_pose()] for frame in range(start, end + 1)}}
        for rally, (start, end) in enumerate(spans)
    }
    game = {
        "rallies": [{"start": start, "end": end} for start, end in spans],
        "score_events": [{"score_after_rally": {"player1": n + 1, "player2": 0}} for n in range(rally_count)],
    }
    captions = dict.fromkeys(("auto", "clean", "refined"), CAPTION)
    return {
        "caption": {"shots": [hit | {"captions": captions} for hit in hits]},
        "hit_inferred": {"n_hits": len(hits), "hits": hits},
        "metadata": {"player1_name": "A", "player2_name": "B", "games": {"game1": game}},
        "shot_type": {"annotations": [{"result": results}]},
        "pose": {"videos": videos},
        "player_bbox": {
            "annotations": [{"result": [build_track("Top_Player"), build_track("Bottom_Player")]}]
        },
        "shuttle": {"predictions": [{"result": [build_track("Shuttle")]}]},
    }


def write_package(root: Path, gigabytes: float) -> None:
    """Write about `gigabytes` of annotations. Indented JSON matches the published size per rally."""

    def encode_files(rally_count: int) -> dict[str, bytes]:
        texts = {
            annotation_type: msgspec.json.encode(content)
            for annotation_type, content in build_match_files(rally_count).items()
        }
        return {
            annotation_type: msgspec.json.format(text, indent=1) for annotation_type, text in texts.items()
        }

    rally_bytes = sum(map(len, encode_files(1).values()))
    for annotation_type, text in encode_files(
        max(1, round(gigabytes * 1e9 / MATCH_COUNT / rally_bytes))
    ).items():
        first_path, *other_paths = (
            root / "annotations" / annotation_type / f"Open-2025-match-{n}.json" for n in range(MATCH_COUNT)
        )
        first_path.parent.mkdir(parents=True)
        first_path.write_bytes(text)
        for link_path in other_paths:
            link_path.hardlink_to(first_path)
