"""A synthetic match with known results, written as ShuttleSet labels or as captions."""

import csv
import json
import random
from types import SimpleNamespace

from dataset_scripts.badminton.shuttleset import SHOT_TYPE_BY_LABEL

FPS = 25
LABELS = {name: label for label, name in SHOT_TYPE_BY_LABEL.items()}
# A top-down view at 50 px per meter, so that expected positions are easy to compute.
CORNERS = {"upleft": (487.5, 25), "upright": (792.5, 25), "downright": (792.5, 695), "downleft": (487.5, 695)}


def simulate_rallies(games=("0100" * 7, "1101" * 7, "0010" * 7), points=21, seed=0):
    """Return the rallies of `games`, each a string of winners. Player 0 serves first, from the near end."""
    rng, rallies, server, top_player, time_s = random.Random(seed), [], 0, 1, 4.0
    for game, winners in enumerate(games, 1):
        score = [0, 0]
        for winner in map(int, winners):
            types = [
                "serve",
                *rng.choices(["lift", "smash", "net_shot", "block", "clear"], k=rng.randint(1, 8)),
            ]
            shots = [
                SimpleNamespace(
                    type=shot_type,
                    player=(player := (server + shot_index) % 2),
                    time_s=time_s + shot_index,
                    is_far=player == top_player,
                )
                for shot_index, shot_type in enumerate(types)
            ]
            score[winner] += 1
            rallies.append(
                SimpleNamespace(game=game, score=tuple(score), winner=winner, server=server, shots=shots)
            )
            server, time_s = winner, time_s + len(types) + 12
            if max(score) == points:
                break
            if score[winner] == (points + 1) // 2 > score[1 - winner]:
                top_player, time_s = top_player ^ (game == 3), time_s + 60 * (points == 21)
        top_player, time_s = 1 - top_player, time_s + 120 * (points == 21)
    return rallies


def get_foot_position(is_far):
    """Return (x, y) in pixels of the point 4 m from the net and 1 m to the player's right of center."""
    return (590, 160) if is_far else (690, 560)


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write_shuttleset(root, rallies, names=("Ann Ås", "Bo Li")):
    for game in {rally.game for rally in rallies}:
        rows = [
            {
                "rally": sum(rally.score),
                "ball_round": number,
                "time": shot.time_s - 0.5,
                "frame_num": round(shot.time_s * FPS),
                "roundscore_A": rally.score[0],
                "roundscore_B": rally.score[1],
                "player": "AB"[shot.player],
                "type": LABELS[shot.type],
                "getpoint_player": "AB"[rally.winner]
                if shot is rally.shots[-1] and rally.winner is not None
                else "",
                **dict(
                    zip(
                        ("player_location_x", "player_location_y"),
                        get_foot_position(shot.is_far),
                        strict=True,
                    )
                ),
                **dict(
                    zip(
                        ("opponent_location_x", "opponent_location_y"),
                        get_foot_position(not shot.is_far),
                        strict=True,
                    )
                ),
            }
            for rally in rallies
            if rally.game == game
            for number, shot in enumerate(rally.shots, 1)
        ]
        write_rows(root / "final" / f"set{game}.csv", rows)
    write_rows(root / "match.csv", [{"video": "final", "winner": names[0], "loser": names[1]}])
    corners = {
        f"{name}_{axis}": coordinate
        for name, point in CORNERS.items()
        for axis, coordinate in zip("xy", point, strict=True)
    }
    write_rows(root / "homography.csv", [{"video": "final", **corners}])
    return root / "final"


def write_captions(path, rallies, names=None, text="A shot."):
    records = [
        {
            "frame": round(shot.time_s * FPS),
            "start_s": shot.time_s,
            "end_s": shot.time_s + 1,
            "rally": number,
            "side": "top" if shot.is_far else "bottom",
            "shot_type": shot.type,
            "confidence": 0.9,
            "text": text,
            "player": names and names[shot.player],
            **dict(zip("xy", get_foot_position(shot.is_far), strict=True)),
        }
        for number, rally in enumerate(rallies)
        for shot in rally.shots
    ]
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path
