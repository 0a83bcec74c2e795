"""Serialization of a rendered match's labels, in the structure and units of BFMD's annotation files."""

from itertools import groupby
from typing import Any

import numpy as np

from courtside.analysis.court.geometry import CORNERS
from courtside.rendering.camera import PinholeCamera
from courtside_core.shot_labels import SIDES
from dataset_scripts.badminton.bfmd.files import FRAME_OFFSETS

from .animation import RenderedTracks
from .drawing import SHUTTLE_RADIUS_FRACTION
from .simulation import NET_POSTS, PLAYER_IDS, RenderedMatch, RenderedRally, RenderedShot

Json = dict[str, Any]

PLAYER_NAMES = dict(zip(PLAYER_IDS, ("Player A", "Player B"), strict=True))
_BOX_MARGIN_M = (0.1, 0.15)


def build_annotation_files(
    name: str, match: RenderedMatch, tracks: RenderedTracks, camera: PinholeCamera
) -> dict[str, Json]:
    """Return the content of each annotation file of match `name`, by its path within `annotations/`."""
    margin = tracks.pixels_per_meter[..., None] * _BOX_MARGIN_M
    boxes = np.concatenate([tracks.keypoints.min(axis=2) - margin, tracks.keypoints.max(axis=2) + margin], -1)
    hits = [_serialize_hit(rally, shot) for rally in match.rallies for shot in rally.shots]
    return {
        f"caption/{name}.json": _serialize_captions(name, match),
        f"court/{name}_court.json": _serialize_court(camera),
        f"hit_inferred/{name}.json": {"n_hits": len(hits), "hits": hits},
        f"metadata/{name}.json": _serialize_metadata(name, match),
        f"player_bbox/{name}.json": _serialize_player_boxes(boxes, camera),
        f"pose/{name}.json": _serialize_poses(match, tracks.keypoints, boxes, camera),
        f"shot_type/{name}.json": _serialize_timeline(match),
        f"shuttle/{name}.json": _serialize_shuttle(tracks.shuttle, camera),
    }


def _serialize_hit(rally: RenderedRally, shot: RenderedShot) -> Json:
    return {
        "frame": shot.frame,
        "shot_type": shot.shot_type,
        "side": shot.side,
        "player": PLAYER_NAMES[rally.players[shot.side]],
        "game": rally.game,
        "rally": rally.number,
    }


def _serialize_captions(name: str, match: RenderedMatch) -> Json:
    shots = [
        {
            **_serialize_hit(rally, shot),
            "captions": dict.fromkeys(("auto", "clean", "refined"), shot.caption),
            "last_shot": shot is rally.shots[-1],
            "rally_winner": PLAYER_NAMES[rally.winner],
        }
        for rally in match.rallies
        for shot in rally.shots
    ]
    return {"match_name": name, **PLAYER_NAMES, "n_shots": len(shots), "shots": shots}


def _serialize_court(camera: PinholeCamera) -> Json:
    return {
        part: {
            name: camera.project_points(np.array(point)).round(2).tolist() for name, point in points.items()
        }
        for part, points in (("court", CORNERS), ("net", NET_POSTS))
    }


def _serialize_metadata(name: str, match: RenderedMatch) -> Json:
    games = groupby(match.rallies, key=lambda rally: rally.game)
    return {
        "match_name": name,
        **{f"{player}_name": player_name for player, player_name in PLAYER_NAMES.items()},
        "game1_top_player": match.rallies[0].players["top"],
        "games": {f"game{game_number}": _serialize_game(list(rallies)) for game_number, rallies in games},
        "match_score": match.games_won,
        "match_winner": match.winner,
    }


def _serialize_game(rallies: list[RenderedRally]) -> Json:
    last_rally = rallies[-1]
    return {
        "start_label": rallies[0].start,
        "end_label": last_rally.end,
        "rallies": [{"start": rally.start, "end": rally.end} for rally in rallies],
        "score_events": [
            {"score_after_rally": rally.score_after, "winner": rally.winner} for rally in rallies
        ],
        "final_score": last_rally.score_after,
        "game_winner": last_rally.winner if last_rally.ends_game else None,
    }


def _serialize_timeline(match: RenderedMatch) -> Json:
    segments = []
    for rally in match.rallies:
        segments.append(("Rally", rally.start, rally.end))
        segments += [
            (label, shot.frame, shot.frame) for shot in rally.shots for label in ("hit", shot.shot_type)
        ]
        segments.append(("bounce", rally.end, rally.end))
    results = [
        {
            "type": "timelinelabels",
            "value": {"ranges": [{"start": start, "end": end}], "timelinelabels": [label]},
        }
        for label, start, end in segments
    ]
    return {"annotations": [{"result": results}]}


def _serialize_poses(
    match: RenderedMatch, keypoints: np.ndarray, boxes: np.ndarray, camera: PinholeCamera
) -> Json:
    normalized_keypoints = (keypoints / (camera.width, camera.height)).round(4)
    scored_keypoints = np.concatenate(
        [normalized_keypoints, np.ones_like(normalized_keypoints[..., :1])], axis=-1
    )

    def serialize_people(frame_index: int) -> list[Json]:
        pairs = zip(boxes[frame_index].round(1).tolist(), scored_keypoints[frame_index].tolist(), strict=True)
        return [{"bbox": box, "keypoints": points} for box, points in pairs]

    videos = {
        f"rally_{index:03d}_{rally.start}_{rally.end}": {
            "fps": float(match.fps),
            "width": camera.width,
            "height": camera.height,
            "frames": {str(frame): serialize_people(frame) for frame in range(rally.start, rally.end + 1)},
        }
        for index, rally in enumerate(match.rallies)
    }
    return {"videos": videos}


def _serialize_player_boxes(boxes: np.ndarray, camera: PinholeCamera) -> Json:
    results = [
        _serialize_box_track(f"{side.title()}_Player", boxes[:, index], camera, FRAME_OFFSETS["player_bbox"])
        for index, side in enumerate(SIDES)
    ]
    return {"annotations": [{"result": results}]}


def _serialize_shuttle(centers: np.ndarray, camera: PinholeCamera) -> Json:
    radius = SHUTTLE_RADIUS_FRACTION * camera.width
    track = _serialize_box_track(
        "Shuttle", np.hstack([centers - radius, centers + radius]), camera, FRAME_OFFSETS["shuttle"]
    )
    return {"predictions": [{"result": [track]}]}


def _serialize_box_track(label: str, boxes: np.ndarray, camera: PinholeCamera, frame_offset: int) -> Json:
    """Return a Label Studio track, in percent, from per-frame pixel `boxes` (x1, y1, x2, y2); NaN if absent.

    Readers add `frame_offset` to the stored frame numbers, as BFMD's player boxes require.
    """
    xywh_boxes = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
    percent_boxes = (100 * xywh_boxes / ((camera.width, camera.height) * 2)).round(3)
    sequence = [
        {"frame": frame, "x": x, "y": y, "width": width, "height": height, "enabled": True}
        for frame, (x, y, width, height) in enumerate(percent_boxes.tolist(), start=-frame_offset)
        if frame >= 0 and not np.isnan(x)
    ]
    return {"type": "videorectangle", "value": {"labels": [label], "sequence": sequence}}
