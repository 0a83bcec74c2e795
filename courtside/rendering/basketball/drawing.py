"""Rasterization of a scene, back to front, through a camera that follows the ball."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from courtside.rendering import skeleton

from .arena import ArenaBackground
from .court import BALL_RADIUS_M, HOOP_X_M, RIM_HEIGHT_M, RIM_RADIUS_M
from .league import REFEREE_UNIFORM, PlayerAppearance, RgbColor, TeamUniform
from .motion import MOTION_RATE_HZ, SceneMotion, interpolate_track, smooth_track
from .script import ACTOR_COUNT

Pixel = tuple[float, float]

_BATCH_SIZE = 64
_UNIT_CIRCLE = np.exp(2j * np.pi * np.arange(13) / 12)
_HOOP = np.array(
    [(position.real, position.imag, 0) for position in RIM_RADIUS_M * _UNIT_CIRCLE]
    + [(0.55 * position.real, 0.55 * position.imag, -0.48) for position in RIM_RADIUS_M * _UNIT_CIRCLE]
)
_RIMS = np.array([(-HOOP_X_M, 0, RIM_HEIGHT_M), (HOOP_X_M, 0, RIM_HEIGHT_M)])
_NET_ZIGZAG = [corner + 13 * (corner % 2) for corner in range(13)]
_BALL_COLOR = (236, 112, 28)
_load_font = lru_cache(maxsize=64)(ImageFont.load_default)


class CameraMotionConfig(NamedTuple):
    """Camera motion parameters: the field of view at midcourt, the maximum pan, the lag and the tilt."""

    view_m: float
    pan_m: float
    lag_s: float
    tilt_m: float


class BasketballFrame(NamedTuple):
    """A rendered `image`. The `ball` and `rim` pixel positions are None if occluded or out of frame."""

    image: Image.Image
    ball: Pixel | None = None
    rim: Pixel | None = None


def draw_scene(
    motion: SceneMotion,
    actor_styles: Sequence[tuple[PlayerAppearance, TeamUniform]],
    arena: ArenaBackground,
    framing: CameraMotionConfig,
    size: tuple[int, int],
    times_s: np.ndarray,
) -> Iterator[BasketballFrame]:
    """Yield a frame of `size` (width, height) for each of the scene times `times_s`."""
    crop_boxes, camera = _compute_crop_boxes(motion, arena, framing, size), arena.camera
    hoops = _RIMS[:, None] + _HOOP
    for start in range(0, len(times_s), _BATCH_SIZE):
        batch_times_s = times_s[start : start + _BATCH_SIZE]
        joints, ball, boxes = (
            interpolate_track(track, batch_times_s) for track in (motion.joints, motion.ball, crop_boxes)
        )
        feet = joints[:, :, skeleton.LEFT_ANKLE :].mean(axis=2)
        objects = np.concatenate([feet, ball[:, None], np.tile(_RIMS, (len(ball), 1, 1))], axis=1)
        zooms = size[0] / (boxes[:, 2] - boxes[:, 0])
        scales = (camera.compute_pixels_per_meter(objects) * zooms[:, None]).tolist()
        # Depth biases: draw a rim after a ball inside it, and a ball after the player who holds it.
        depths = objects[:, :, 1] - np.r_[np.zeros(ACTOR_COUNT), 0.15, 0.3, 0.3]
        projections = [camera.project_points(points) for points in (joints, objects, objects * (1, 1, 0))]
        hoop_pixels = camera.project_points(hoops)
        for frame_index, (box, zoom) in enumerate(zip(boxes, zooms, strict=True)):
            bodies, centers, shadows = (
                ((projection[frame_index] - box[:2]) * zoom).tolist() for projection in projections
            )
            image = arena.image.resize(size, Image.Resampling.NEAREST, tuple(box.tolist()))
            draw, scale = ImageDraw.Draw(image), scales[frame_index]
            draw_order = [
                object_index
                for object_index in np.argsort(-depths[frame_index]).tolist()
                if -0.12 < centers[object_index][0] / size[0] < 1.12
            ]
            _draw_shadows(
                image,
                [
                    (
                        shadows[object_index],
                        scale[object_index] * (0.4 if object_index < ACTOR_COUNT else 0.15),
                    )
                    for object_index in draw_order
                    if object_index <= ACTOR_COUNT
                ],
            )
            ball_pixel = rim_pixel = None
            for object_index in draw_order:
                x, y = centers[object_index]
                is_in_frame = 0 <= x < size[0] and 0 <= y < size[1]
                if object_index < ACTOR_COUNT:
                    _draw_figure(
                        image, draw, bodies[object_index], scale[object_index], *actor_styles[object_index]
                    )
                elif object_index == ACTOR_COUNT:
                    _draw_ball(draw, x, y, scale[object_index] * BALL_RADIUS_M)
                    ball_pixel = (x, y) if is_in_frame else None
                else:
                    _draw_hoop(
                        draw,
                        (hoop_pixels[object_index - ACTOR_COUNT - 1] - box[:2]) * zoom,
                        scale[object_index],
                    )
                    rim_pixel = (x, y) if is_in_frame else rim_pixel
            if ball_pixel and not is_ball_visible(image, ball_pixel, scale[ACTOR_COUNT] * BALL_RADIUS_M):
                ball_pixel = None
            yield BasketballFrame(image, ball_pixel, rim_pixel)


@lru_cache(maxsize=4096)
def _render_text_mask(text: str, size_px: int) -> Image.Image:
    """Render `text` as a mask. It is cached, because text layout dominates a frame's rendering time."""
    font = _load_font(size_px)
    mask = Image.new("L", (round(font.getlength(text)) + 4, size_px + 4))
    center = (mask.width / 2, mask.height / 2)
    ImageDraw.Draw(mask).text(center, text, 255, font, "mm", stroke_width=size_px / 45)
    return mask


def draw_text(image: Image.Image, text: str, x: float, y: float, size_px: float, color: RgbColor) -> None:
    """Draw `text` centered on (`x`, `y`)."""
    mask = _render_text_mask(text, max(3, round(size_px)))
    image.paste(color, (round(x - mask.width / 2), round(y - mask.height / 2)), mask)


def is_ball_visible(image: Image.Image, center: Pixel, radius_px: float) -> bool:
    """Return whether any of five sample pixels near the ball's `center` is unoccluded."""
    for offset_x, offset_y in ((0, 0), (-0.5, 0), (0.5, 0), (0, -0.5), (0, 0.5)):
        x, y = int(center[0] + offset_x * radius_px), int(center[1] + offset_y * radius_px)
        if 0 <= x < image.width and 0 <= y < image.height and image.getpixel((x, y)) == _BALL_COLOR:
            return True
    return False


def _compute_crop_boxes(
    motion: SceneMotion, arena: ArenaBackground, framing: CameraMotionConfig, size: tuple[int, int]
) -> np.ndarray:
    """Return the visible box of the arena image (steps, 4). The camera zooms in near a hoop."""
    times_s = np.arange(len(motion.ball)) / MOTION_RATE_HZ
    target_m = np.clip(1.55 * motion.ball[:, 0], -framing.pan_m, framing.pan_m)
    target_m += 0.12 * (motion.ball[:, 0] - target_m)
    pan_m = interpolate_track(smooth_track(target_m, 0.55), times_s - framing.lag_s)
    view_m = framing.view_m * (1.04 - 0.09 * (pan_m / framing.pan_m) ** 2)
    tilt_m = framing.tilt_m + 0.09 * smooth_track(motion.ball[:, 1], 0.9)
    image_size = np.array(arena.image.size)
    half_size = view_m[:, None] * arena.pixels_per_meter / 2 * (1, size[1] / size[0])
    center = np.clip(
        image_size / 2 + arena.pixels_per_meter * np.stack([pan_m, -tilt_m], 1),
        half_size + 1,
        image_size - half_size - 1,
    )
    return np.hstack([center - half_size, center + half_size])


def _draw_shadows(image: Image.Image, shadows: list[tuple[Pixel, float]]) -> None:
    draw = ImageDraw.Draw(image, "RGBA")
    for (x, y), radius in shadows:
        draw.ellipse((x - radius, y - 0.3 * radius, x + radius, y + 0.3 * radius), (0, 0, 0, 55))


def _draw_ball(draw: ImageDraw.ImageDraw, x: float, y: float, radius: float) -> None:
    draw.circle((x, y), max(radius - 0.5, 1), _BALL_COLOR, (110, 45, 12) if radius > 3 else None)


def _draw_hoop(draw: ImageDraw.ImageDraw, pixels: np.ndarray, scale: float) -> None:
    draw.line(pixels[_NET_ZIGZAG].ravel().tolist(), (240, 240, 240), max(1, round(0.015 * scale)))
    draw.line(pixels[:13].ravel().tolist(), (215, 60, 25), max(1, round(0.05 * scale)))


def _draw_figure(
    image: Image.Image,
    draw: ImageDraw.ImageDraw,
    joints: list[Pixel],
    scale: float,
    appearance: PlayerAppearance,
    uniform: TeamUniform,
) -> None:
    def interpolate_pixels(first: Pixel, second: Pixel, fraction: float = 0.5) -> Pixel:
        return first[0] + fraction * (second[0] - first[0]), first[1] + fraction * (second[1] - first[1])

    def draw_limb(width_m: float, color: tuple[int, int, int], *points: Pixel) -> None:
        draw.line(points, color, max(1, round(width_m * limb_scale)))

    def draw_arm(side: int) -> None:
        shoulder, elbow, wrist = joints[skeleton.LEFT_SHOULDER + side : skeleton.LEFT_HIP : 2]
        draw_limb(
            0.1,
            uniform.shirt if is_referee else appearance.sleeves[side] or appearance.skin,
            shoulder,
            elbow,
            wrist,
        )
        draw.circle(wrist, 0.05 * limb_scale, appearance.skin)

    limb_scale, is_referee = scale * appearance.size * appearance.build**0.7, uniform is REFEREE_UNIFORM
    # The camera looks down, so the nearer shoulder is the lower one in the image.
    near_side = int(joints[skeleton.RIGHT_SHOULDER][1] > joints[skeleton.LEFT_SHOULDER][1])
    draw_arm(1 - near_side)
    for side in (1 - near_side, near_side):
        hip, knee, ankle = joints[skeleton.LEFT_HIP + side :: 2]
        draw_limb(
            0.12, uniform.shorts if is_referee else appearance.tights or appearance.skin, hip, knee, ankle
        )
        draw_limb(0.19, uniform.shorts, hip, interpolate_pixels(hip, knee, 0.8))
        x, y = ankle
        draw.ellipse(
            (x - 0.11 * scale, y - 0.06 * scale, x + 0.11 * scale, y + 0.06 * scale), appearance.shoes
        )
    neck = interpolate_pixels(joints[skeleton.LEFT_SHOULDER], joints[skeleton.RIGHT_SHOULDER])
    waist = interpolate_pixels(joints[skeleton.LEFT_HIP], joints[skeleton.RIGHT_HIP])
    x, y = head = interpolate_pixels(joints[skeleton.LEFT_EAR], joints[skeleton.RIGHT_EAR])
    draw_limb(0.1, appearance.skin, neck, head)
    draw_arm(near_side)
    draw.circle(waist, 0.17 * limb_scale, uniform.shorts)
    draw.circle(interpolate_pixels(neck, waist, 0.22), 0.19 * limb_scale, uniform.shirt)
    draw_limb(0.38, uniform.shirt, interpolate_pixels(neck, waist, 0.2), waist)
    if appearance.number:
        draw_text(
            image,
            appearance.number,
            *interpolate_pixels(neck, waist, 0.45),
            0.33 * scale * appearance.size,
            uniform.trim,
        )
    radius = 0.115 * scale * appearance.size
    if appearance.hair_m:
        draw.circle((x, y - 0.3 * radius), radius * 0.9 + appearance.hair_m * scale, appearance.hair)
    face_x = x + 0.3 * (joints[skeleton.NOSE][0] - x)
    draw.circle((face_x, y + 0.15 * radius), radius * 0.92, appearance.skin)
    if appearance.headband:
        draw_limb(
            0.055, appearance.headband, (x - radius, y - 0.45 * radius), (x + radius, y - 0.45 * radius)
        )
