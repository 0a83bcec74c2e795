"""A synthetic basketball dataset that a tiny model learns in seconds."""

import json

import numpy as np

from courtside_core.video_writer import write_video
from dataset_scripts.basketball.nba_streaming import convert_nba_streaming
from tests.utils.tiny_commentator import FRAME_SIZE

BASKET, FOUL = "A. Alder makes a dunk two-pointer.", "B. Birch commits a personal foul."


def write_toy_game(directory, seed, with_ball):
    """Write a game whose frames turn red in the last second of a basket, and blue in that of a foul."""
    rng = np.random.default_rng(seed)
    frames, rows = np.full((420, *FRAME_SIZE, 3), 90, np.uint8), []
    for end_s in np.arange(9, 69, 6) + rng.integers(3, size=10):
        is_basket = rng.random() < 0.5
        frames[6 * end_s - 5 : 6 * end_s + 1, ..., 0 if is_basket else 2] = 220
        start_s = end_s - (8 if is_basket else 3)
        rows.append(
            {"caption": BASKET if is_basket else FOUL, "start_time": int(start_s), "end_time": int(end_s)}
        )
    positions = rng.integers(10, 54, (len(frames), 2))
    for frame, (x, y) in zip(frames, positions, strict=True):
        frame[y - 2 : y + 2, x - 2 : x + 2] = 255
    write_video(directory / "Q1.mp4", frames, 6)
    (directory / "Q1.json").write_text(json.dumps(rows))
    if with_ball:
        table = "".join(f"{index},{x},{y}\n" for index, (x, y) in enumerate(positions))
        (directory / "Q1.ball.csv").write_text(f"frame,ball_x,ball_y\n{table}")


def build_toy_basketball_dataset(directory, with_ball):
    for seed in range(5):
        write_toy_game(directory / "games" / f"002250000{seed}", seed, with_ball)
    convert_nba_streaming(directory / "games", directory / "dataset")
    return directory / "dataset"
