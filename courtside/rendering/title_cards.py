"""Synthetic broadcast breaks: title cards with moving panels and text, and no court."""

from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageDraw

_FRAMES_PER_CARD = 12


def draw_title_cards(
    frame_count: int, size: tuple[int, int], rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Yield `frame_count` uint8 RGB frames of `size` (height, width)."""
    extent = np.array(size[::-1])
    for frame_index in range(frame_count):
        if (frame_offset := frame_index % _FRAMES_PER_CARD) == 0:
            color_grid = rng.integers(256, size=(*rng.integers(1, 7, 2), 3)) * rng.choice([0, 0.3, 1, 1])
            background = Image.fromarray(color_grid.astype(np.uint8)).resize(
                size[::-1], Image.Resampling.BICUBIC
            )
            panel_count = rng.integers(9)
            corners, panel_sizes = (
                rng.uniform(-0.1, 0.8, (panel_count, 2)),
                rng.uniform(0.03, 0.6, (panel_count, 2)),
            )
            velocities, colors = (
                rng.normal(0, 0.004, (panel_count, 2)),
                rng.integers(256, size=(panel_count, 3)),
            )
        image = background.copy()
        draw = ImageDraw.Draw(image)
        for panel_index, (corner, panel_size, color) in enumerate(
            zip(corners + frame_offset * velocities, panel_sizes, colors, strict=True)
        ):
            box = (np.concatenate([corner, corner + panel_size]) * np.tile(extent, 2)).tolist()
            draw_shape = draw.ellipse if panel_index % 3 == 2 else draw.rectangle
            draw_shape(box, fill=tuple(color.tolist()), outline="white", width=panel_index % 3)
            draw.text(
                (box[0] + 4, box[1] + 4),
                f"GAME {color[0] % 3 + 1}  {color[1] % 21}",
                font_size=8 + panel_size[1] * size[0] / 3,
            )
        yield np.asarray(image)
