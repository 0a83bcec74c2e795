"""A small synthetic package with BFMD's layout and known defects. Each track is a function of the frame."""

import json

import numpy as np

from courtside_core.video_writer import write_video

TOURNAMENT = "KAPAL-API-Indonesia-Open-2025"
SINGLES = [f"{TOURNAMENT}-Ann-Ash-DEN-3-vs.-Bo-Berg-TPE-6-{stage}" for stage in ("F", "QF", "SF")]
DOUBLES = [f"Liang-Wang -CHN-1-vs.-Pair-{number}" for number in (1, 2, 3)]
ANN, BO = "Ann Ash", "Bo Berg"
WIDTH, HEIGHT, FRAME_COUNT = 1280, 720, 420

# Each rally is (game, first frame, last frame, resulting score, hits), and each hit is (frame, type, side).
# Bo's side is `top` in game 1.
RALLIES = [
    (1, 5, 120, (0, 1), [(10, "serve", "top"), (50, "lift", "bottom"), (110, "smash", "top")]),
    (1, 130, 200, (1, 1), [(135, "net_shot", "bottom"), (170, "net_kill", "top")]),
    (1, 220, 240, (2, 1), []),
    (2, 330, 415, (1, 0), [(340, "flick_serve", "top"), (410, "clear", "bottom")]),
]
ONLY_TOP, ONLY_BOTTOM = 52, 53
NO_POSE, NO_SHUTTLE, SHUTTLE_DISABLED = range(165, 176), range(106, 115), 55


def get_foot_position(side, frame):
    return np.array([0.3 + frame / 2000, 0.45] if side == "top" else [0.7 - frame / 2000, 0.85])


def get_keypoints(side, frame):
    x, y = get_foot_position(side, frame)
    return np.array([[x + joint / 1000, y - joint / 200, 0.9] for joint in range(17)])


def get_shuttle_position(frame):
    return np.array([0.1 + frame / 1000, 0.8 - frame / 1000])


def write_annotation(root, annotation_type, match, content):
    path = (
        root
        / "annotations"
        / annotation_type
        / f"{match}{'_court' if annotation_type == 'court' else ''}.json"
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content), encoding="utf-8")
    return path


def read_annotation(root, annotation_type, match):
    return json.loads((root / "annotations" / annotation_type / f"{match}.json").read_text(encoding="utf-8"))


def write_clip(path, frame_count=FRAME_COUNT, fps=30):
    path.parent.mkdir(parents=True, exist_ok=True)
    write_video(path, (np.zeros((36, 64, 3), np.uint8) for _ in range(frame_count)), fps)
    return path


def build_mark(label, start, end=None):
    value = {"ranges": [{"start": start, "end": end or start}], "timelinelabels": [label]}
    return {"type": "timelinelabels", "from_name": "videoLabels", "value": value}


def build_task(results, video="/data/upload/3/1a2b3c4d-clip.mp4"):
    return {"id": 1, "data": {"video": video}, "annotations": [{"result": results}]}


def build_box(frame, point, height_fraction, width=4.0, height=20.0, enabled=True):
    x, y = 100 * point[0] - width / 2, 100 * point[1] - height * height_fraction
    return {"frame": frame, "x": x, "y": y, "width": width, "height": height, "enabled": enabled}


def write_bfmd_package(root, singles=SINGLES, doubles=DOUBLES):
    for match in singles:
        _write_labels(root, match, as_list=match == singles[0])
        _write_tracks(root, match)
        _write_court(root, match)
    for match in doubles:
        results = [
            build_mark("Rally", 10, 90),
            build_mark("hit", 20),
            build_mark("hit", 45),
            build_mark("bounce", 88),
        ]
        results += [
            build_mark("Rally", 200, 260),
            build_mark("hit", 210),
            build_mark("net_hit", 230),
            build_mark("replay", 100, 150),
        ]
        results.append({"type": "choices", "from_name": "quality", "value": {"choices": ["good"]}})
        write_annotation(root, "hits_doubles", match, [build_task(results)])
    (root / "annotations" / "metadata" / f"{singles[0]}.json.bak").write_text("{ an old copy")
    rows = [f"{match},{TOURNAMENT},4" for match in singles]
    (root / "match_index.csv").write_text("\n".join(["match_name,event,rallies", *rows, "TOTAL,,12\n"]))
    return root


def _write_labels(root, match, as_list):
    hits, shots, games, timeline_results = [], [], {}, []
    for game, start, end, score, rally_hits in RALLIES:
        entry = games.setdefault(f"game{game}", {"start_label": start, "rallies": [], "score_events": []})
        for frame, shot_type, side in rally_hits:
            player = BO if (side == "top") == (game == 1) else ANN
            hit = {"frame": frame, "shot_type": shot_type, "side": side, "player": player}
            hits.append(hit | {"game": game, "rally": len(entry["rallies"])})
            captions = {"auto": "A draft.", "clean": f"[PLAYER] hits a {shot_type}.", "refined": ""}
            if frame != 50:
                captions["refined"] = f"[PLAYER] plays a fine\n{shot_type}."
            if frame == 410:
                captions = {"auto": "A draft.", "clean": None}
            is_last_shot = frame == rally_hits[-1][0]
            shots.append(hits[-1] | {"captions": captions, "last_shot": is_last_shot, "rally_winner": None})
            timeline_results += [build_mark("hit", frame), build_mark(shot_type, frame)]
        timeline_results += [build_mark("Rally", start, end)] if rally_hits else []
        points = {"player1": score[0], "player2": score[1]}
        entry["rallies"].append({"start": start, "end": end})
        entry["score_events"].append({"score_after_rally": points, "winner": None})
        entry |= {"end_label": end, "final_score": points, "game_winner": "player1"}
    timeline_results += [
        build_mark("bounce", 118),
        build_mark("net_hit", 180),
        build_mark("other", 300),
        build_mark("replay", 201, 215),
    ]
    timeline_results += [
        build_mark("hawk_eye_challenge", 245, 260),
        build_mark("11/21-point interval", 270, 320),
    ]
    metadata = {"match_name": match, "player1_name": ANN, "player2_name": BO, "game1_top_player": "player2"}
    metadata |= {"games": games, "match_score": {"player1": 2, "player2": 0}, "match_winner": "player1"}
    write_annotation(root, "metadata", match, [metadata] if as_list else metadata)
    write_annotation(root, "hit_inferred", match, {"n_hits": len(hits), "hits": hits})
    header = {"match_name": match, "player1": ANN, "player2": BO, "n_shots": len(shots)}
    write_annotation(root, "caption", match, header | {"shots": shots})
    write_annotation(root, "shot_type", match, build_task(timeline_results))


def _write_tracks(root, match):
    videos = {}
    for index, (_, start, end, _, _) in enumerate(RALLIES):
        frames = {
            str(frame): _build_detections(frame) for frame in range(start, end + 1) if frame not in NO_POSE
        }
        rally = {"fps": 30.0, "width": WIDTH, "height": HEIGHT, "frames": frames}
        videos[f"rally_{index:03d}_{start}_{end}"] = rally
    write_annotation(root, "pose", match, {"videos": videos})
    results = []
    for side in ("bottom", "top"):
        sequence = [
            build_box(frame - 1, get_foot_position(side, frame), 1) for frame in range(1, FRAME_COUNT)
        ]
        results.append({"value": {"labels": [f"{side.title()}_Player"], "sequence": sequence}})
    write_annotation(root, "player_bbox", match, {"annotations": [{"result": results}]})
    sequence = [
        build_box(frame, get_shuttle_position(frame), 0.5, 1.0, 2.0, enabled=frame != SHUTTLE_DISABLED)
        for frame in range(FRAME_COUNT)
        if frame not in NO_SHUTTLE
    ]
    write_annotation(
        root, "shuttle", match, {"predictions": [{"result": [{"value": {"sequence": sequence}}]}]}
    )


def _build_detections(frame):
    order = ["top", "bottom"] if frame % 2 else ["bottom", "top"]
    people = []
    for side in {ONLY_TOP: ["top"], ONLY_BOTTOM: ["bottom"]}.get(frame, order):
        x, y = get_foot_position(side, frame) * (WIDTH, HEIGHT)
        people.append(
            {"bbox": [x - 30, y - 140, x + 30, y], "keypoints": get_keypoints(side, frame).tolist()}
        )
    return people


def _write_court(root, match):
    court = {"top_left": [384, 288], "top_right": [896, 288], "bottom_left": [256, 648]}
    court["bottom_right"] = [1024, 648]
    net = {"left_base": [320, 432], "right_base": [960, 432], "left_top": [320, 288], "right_top": [960, 288]}
    write_annotation(root, "court", match, {"court": court, "net": net})
    corners = [court[name] for name in ("top_left", "top_right", "bottom_right", "bottom_left")]
    frames = [
        {"frame_idx": 30 * second, "corners": corners, "fit_score": 0.7, "flag": flag}
        for second, flag in enumerate(("valid", "no_court", "refit"))
    ]
    write_annotation(root, "court_perframe", match, {"frames": frames})
