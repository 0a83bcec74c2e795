"""Frame drawing: the static venue, the players and the shuttle."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from courtside.analysis.court.geometry import DOUBLES_HALF_WIDTH_M, list_court_lines
from courtside.rendering import skeleton
from courtside.rendering.camera import PinholeCamera
from courtside_core.shot_labels import SIDES

from .animation import RenderedTracks
from .simulation import NET_BOTTOM_M, NET_TOP_M, PLAYER_IDS, RenderedMatch

Color = tuple[int, ...]

_LINE_WIDTH_M = 0.05
_LINE_COLOR = (205, 220, 210)
_BOARDS_Y_M = 9.5
_OVERSAMPLING = 3
# The radius as a fraction of the frame width. It is enlarged to stay visible at a width of 128 pixels.
SHUTTLE_RADIUS_FRACTION = 0.011
_STREAK_S = 0.1
_SHUTTLE_COLOR, _STREAK_COLOR = (255, 255, 190), (250, 235, 90)
_SKIN_COLOR, _SHORTS_COLOR = (205, 160, 130), (20, 20, 28)
_RACKET_COLOR, _SHADOW_COLOR = (225, 225, 235), (20, 105, 72)

_ARMS = [
    *(skeleton.LEFT_WRIST, skeleton.LEFT_ELBOW, skeleton.LEFT_SHOULDER),
    *(skeleton.RIGHT_SHOULDER, skeleton.RIGHT_ELBOW, skeleton.RIGHT_WRIST),
]
_LEGS = [
    *(skeleton.LEFT_ANKLE, skeleton.LEFT_KNEE, skeleton.LEFT_HIP),
    *(skeleton.RIGHT_HIP, skeleton.RIGHT_KNEE, skeleton.RIGHT_ANKLE),
]
_TORSO = [skeleton.LEFT_SHOULDER, skeleton.RIGHT_SHOULDER, skeleton.RIGHT_HIP, skeleton.LEFT_HIP]


@dataclass(frozen=True)
class Venue:
    camera: PinholeCamera
    background: Image.Image
    shirts: dict[str, Color]  # Keyed by player ID.


def build_venue(rng: np.random.Generator, width: int, height: int) -> Venue:
    """Build a hall viewed from high behind the baseline, with framing and colors jittered by `rng`."""
    x, y, z, target_jitter, zoom_jitter = rng.uniform(-1, 1, 5)
    camera = PinholeCamera(
        position=(0.15 * x, -28 + 0.1 * y, 8 + 0.1 * z),
        target=(0, 0, 1.25 + 0.03 * target_jitter),
        focal_px=width * (1.9 + 0.01 * zoom_jitter),
        width=width,
        height=height,
    )
    shirt_colors = [_jitter_color(rng, color) for color in ((235, 130, 170), (50, 90, 225))]
    return Venue(camera, _draw_background(rng, camera), dict(zip(PLAYER_IDS, shirt_colors, strict=True)))


def _jitter_color(rng: np.random.Generator, color: Color) -> Color:
    return tuple(np.clip(color + rng.integers(-6, 7, 3), 0, 255).tolist())


def _draw_background(rng: np.random.Generator, camera: PinholeCamera) -> Image.Image:
    size = (camera.width * _OVERSAMPLING, camera.height * _OVERSAMPLING)
    image = Image.new("RGB", size, _jitter_color(rng, (30, 14, 20)))
    draw = ImageDraw.Draw(image, "RGBA")

    def fill_polygon(corners: list[tuple[float, float, float]], color: Color) -> None:
        draw.polygon((camera.project_points(np.array(corners)) * _OVERSAMPLING).ravel().tolist(), fill=color)

    def fill_floor_rectangle(x0: float, x1: float, y0: float, y1: float, color: Color) -> None:
        fill_polygon([(x0, y0, 0), (x1, y0, 0), (x1, y1, 0), (x0, y1, 0)], color)

    def fill_vertical_rectangle(x0: float, x1: float, y: float, z0: float, z1: float, color: Color) -> None:
        fill_polygon([(x0, y, z0), (x1, y, z0), (x1, y, z1), (x0, y, z1)], color)

    fill_floor_rectangle(-15, 15, -12, _BOARDS_Y_M, _jitter_color(rng, (150, 32, 52)))
    fill_floor_rectangle(-3.8, 3.8, -7.8, 7.8, _jitter_color(rng, (24, 150, 100)))
    for index, left_m in enumerate(range(-12, 12, 2)):
        color = _jitter_color(rng, (30, 40, 100) if index % 2 else (105, 20, 36))
        fill_vertical_rectangle(left_m + 0.03, left_m + 1.97, _BOARDS_Y_M, 0, 0.9, color)
    half_line_width_m = _LINE_WIDTH_M / 2
    for x0, x1, y0, y1 in list_court_lines():
        fill_floor_rectangle(
            x0 - half_line_width_m,
            x1 + half_line_width_m,
            y0 - half_line_width_m,
            y1 + half_line_width_m,
            _LINE_COLOR,
        )

    post_x_m = DOUBLES_HALF_WIDTH_M
    fill_vertical_rectangle(-post_x_m, post_x_m, 0, NET_BOTTOM_M, NET_TOP_M, (20, 20, 20, 70))
    fill_vertical_rectangle(-post_x_m, post_x_m, 0, NET_TOP_M - 0.075, NET_TOP_M, _LINE_COLOR)
    for x in (-post_x_m, post_x_m):
        fill_vertical_rectangle(x - 0.04, x + 0.04, 0, 0, NET_TOP_M, (150, 120, 30))
    return image.reduce(_OVERSAMPLING)


def draw_frames(match: RenderedMatch, tracks: RenderedTracks, venue: Venue) -> Iterator[np.ndarray]:
    """Yield the frames of `match` in order, as uint8 RGB (height, width, 3)."""
    radius = SHUTTLE_RADIUS_FRACTION * venue.camera.width
    streak_frame_count = round(_STREAK_S * match.fps)
    stop_indices = [rally.start for rally in match.rallies[1:]] + [match.num_frames]
    for rally, stop_index in zip(match.rallies, stop_indices, strict=True):
        for frame_index in range(rally.start, stop_index):
            image = venue.background.copy()
            draw = ImageDraw.Draw(image)
            for index, side in enumerate(SIDES):
                _draw_player(draw, tracks, (frame_index, index), venue.shirts[rally.players[side]])
            if frame_index <= rally.end:
                streak = tracks.shuttle[max(frame_index - streak_frame_count, rally.start) : frame_index + 1]
                _draw_polyline(draw, streak, radius, _STREAK_COLOR)
                draw.ellipse(_compute_bounding_box(streak[-1], radius, radius), fill=_SHUTTLE_COLOR)
            yield np.asarray(image)


def _draw_player(
    draw: ImageDraw.ImageDraw, tracks: RenderedTracks, index: tuple[int, int], shirt: Color
) -> None:
    joints, racket, scale = (
        tracks.keypoints[index],
        tracks.rackets[index],
        float(tracks.pixels_per_meter[index]),
    )
    draw.ellipse(_compute_bounding_box(tracks.shadows[index], 0.45 * scale, 0.12 * scale), fill=_SHADOW_COLOR)
    _draw_polyline(draw, joints[_LEGS], 0.13 * scale, _SKIN_COLOR)
    _draw_polyline(draw, joints[_LEGS[1:-1]], 0.17 * scale, _SHORTS_COLOR)
    _draw_polyline(draw, joints[_ARMS], 0.11 * scale, _SKIN_COLOR)
    draw.polygon(joints[_TORSO].ravel().tolist(), fill=shirt)
    _draw_polyline(draw, joints[_ARMS[1:-1]], 0.13 * scale, shirt)
    head = (joints[skeleton.LEFT_EAR] + joints[skeleton.RIGHT_EAR]) / 2
    draw.ellipse(_compute_bounding_box(head, 0.11 * scale, 0.14 * scale), fill=_SKIN_COLOR)
    _draw_polyline(draw, np.array([joints[skeleton.RIGHT_WRIST], racket]), 0.04 * scale, _RACKET_COLOR)
    draw.ellipse(
        _compute_bounding_box(racket, 0.13 * scale, 0.15 * scale),
        outline=_RACKET_COLOR,
        width=_round_line_width(0.04 * scale),
    )


def _draw_polyline(draw: ImageDraw.ImageDraw, points: np.ndarray, thickness: float, color: Color) -> None:
    draw.line(points.ravel().tolist(), fill=color, width=_round_line_width(thickness))


def _compute_bounding_box(center: np.ndarray, half_width: float, half_height: float) -> tuple[float, ...]:
    x, y = center.tolist()
    return x - half_width, y - half_height, x + half_width, y + half_height


def _round_line_width(thickness: float) -> int:
    return max(round(thickness), 1)
