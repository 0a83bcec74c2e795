"""The arena background, drawn once per camera as a wide image that panning and zooming then crop."""

from itertools import pairwise

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from courtside.rendering.camera import PinholeCamera

from .court import ARC_M, BOARD_X_M, CORNER_THREE_M, FREE_THROW_M, HALF_LENGTH_M, HALF_WIDTH_M, HOOP_X_M
from .league import RgbColor, convert_hsv_to_rgb

_OVERSAMPLING = 1.6
_IMAGE_WIDTH_M = 42.0
_IMAGE_HEIGHT_M = 16.5


class ArenaBackground:
    """The background `image` and the `camera` that covers it. Equal `seed` values draw the same arena."""

    def __init__(self, position: tuple[float, float, float], width: int, color: RgbColor, seed: int) -> None:
        pixels_per_meter = _OVERSAMPLING * min(width, 1920) / 17
        size = round(_IMAGE_WIDTH_M * pixels_per_meter), round(_IMAGE_HEIGHT_M * pixels_per_meter)
        focal_px = pixels_per_meter * float(np.linalg.norm(position))
        self.camera = PinholeCamera(position, (0.0, 0.0, 1.4), focal_px, *size)
        self.pixels_per_meter = pixels_per_meter
        painter = _ArenaPainter(self.camera, np.random.default_rng(seed), color)
        # Blur the image, so that the fast nearest-neighbor crop does not alias.
        self.image = painter.draw_arena().filter(ImageFilter.BoxBlur(0.7))


def _scale_brightness(color: RgbColor, factor: float) -> RgbColor:
    red, green, blue = (min(255, round(channel * factor)) for channel in color)
    return red, green, blue


class _ArenaPainter:
    def __init__(self, camera: PinholeCamera, rng: np.random.Generator, color: RgbColor) -> None:
        self.camera, self.rng, self.color = camera, rng, color
        self.image = Image.new("RGB", (camera.width, camera.height), (24, 22, 28))
        self.draw = ImageDraw.Draw(self.image, "RGBA")
        self.line_px = max(1, round(camera.width / 750))

    def draw_arena(self) -> Image.Image:
        self._draw_floor()
        self._draw_crowd()
        for end_sign in (-1, 1):
            self._draw_basket(end_sign)
        return self.image

    def _project_points(self, points: object) -> list[float]:
        return self.camera.project_points(np.array(points, float)).ravel().tolist()

    def _draw_floor_rectangle(
        self, left: float, right: float, near_y_m: float, far_y_m: float, color: RgbColor
    ) -> None:
        corners = [(left, near_y_m, 0), (right, near_y_m, 0), (right, far_y_m, 0), (left, far_y_m, 0)]
        self.draw.polygon(self._project_points(corners), color)

    def _draw_floor_line(self, positions: object, color: RgbColor) -> None:
        points = [(position.real, position.imag, 0) for position in np.array(positions)]
        self.draw.line(self._project_points(points), color, self.line_px, "curve")

    def _draw_floor(self) -> None:
        rng, half_length_m, half_width_m = self.rng, HALF_LENGTH_M, HALF_WIDTH_M
        wood_color = convert_hsv_to_rgb(
            rng.uniform(0.085, 0.115), rng.uniform(0.25, 0.5), rng.uniform(0.74, 0.92)
        )
        palette = (
            self.color,
            _scale_brightness(self.color, 0.55),
            (38, 38, 44),
            _scale_brightness(wood_color, 0.72),
        )
        apron_color, lane_color = (palette[color_index] for color_index in rng.integers(len(palette), size=2))
        line_color = (245, 245, 245) if rng.random() < 0.6 else (30, 30, 36)
        self._draw_floor_rectangle(
            -half_length_m - 2.6, half_length_m + 2.6, -half_width_m - 4, half_width_m + 1.7, apron_color
        )
        self._draw_floor_rectangle(-half_length_m, half_length_m, -half_width_m, half_width_m, wood_color)
        for near_y_m in np.arange(-half_width_m, half_width_m, 0.254):
            plank_joints = [
                -half_length_m,
                *np.sort(rng.uniform(-half_length_m, half_length_m, 7)),
                half_length_m,
            ]
            for left, right in pairwise(plank_joints):
                self._draw_floor_rectangle(
                    left,
                    right,
                    near_y_m,
                    min(near_y_m + 0.254, half_width_m),
                    _scale_brightness(wood_color, rng.uniform(0.96, 1.04)),
                )
        unit_circle = np.exp(1j * np.linspace(0, 2 * np.pi, 64))
        self.draw.polygon(
            self._project_points([(position.real, position.imag, 0) for position in 1.83 * unit_circle]),
            lane_color,
        )
        corner = complex(half_length_m, half_width_m)
        lines = [
            [corner, -corner.conjugate(), -corner, corner.conjugate(), corner],
            [-1j * half_width_m, 1j * half_width_m],
        ]
        lines += [1.83 * unit_circle, 0.61 * unit_circle]
        arc = ARC_M * np.exp(1j * np.linspace(-1, 1, 48) * np.arcsin(CORNER_THREE_M / ARC_M))
        free_throw_x_m = HOOP_X_M - FREE_THROW_M
        for end_sign in (-1, 1):
            self._draw_floor_rectangle(
                end_sign * free_throw_x_m, end_sign * half_length_m, -2.44, 2.44, lane_color
            )
            three_point_line = [
                half_length_m + 1j * CORNER_THREE_M,
                *(HOOP_X_M - arc),
                half_length_m - 1j * CORNER_THREE_M,
            ]
            key = [
                half_length_m + 2.44j,
                free_throw_x_m + 2.44j,
                free_throw_x_m - 2.44j,
                half_length_m - 2.44j,
            ]
            half_court_lines = (
                three_point_line,
                key,
                free_throw_x_m + 1.83 * unit_circle,
                HOOP_X_M + 1.22j * unit_circle[:33],
            )
            lines += [end_sign * np.array(line) for line in half_court_lines]
        for line in lines:
            self._draw_floor_line(line, line_color)

    def _draw_crowd(self) -> None:
        """Draw rows of spectators behind the far sideline and both baselines, from back to front."""
        rng, seats = self.rng, []
        for row_index in range(13):
            setback_m, elevation_m = 0.85 * row_index, 0.42 * row_index
            seats += [(x, HALF_WIDTH_M + 2.3 + setback_m, elevation_m) for x in np.arange(-30, 30, 0.58)]
            side_positions = np.arange(-9, HALF_WIDTH_M + 2, 0.62)
            seats += [
                (end_sign * (HALF_LENGTH_M + 3 + setback_m), y, elevation_m)
                for end_sign in (-1, 1)
                for y in side_positions
            ]
        points = np.array(seats) + rng.normal(0, 0.06, (len(seats), 3))
        points = points[rng.random(len(points)) < rng.uniform(0.7, 0.97)]
        points = points[np.argsort(-points[:, 1])]
        brightness = rng.uniform(0.5, 0.85) * np.clip(1 - points[:, 2:] / 8, 0.3, 1)
        shirts = rng.uniform(20, 230, (len(points), 1)) * rng.uniform(0.65, 1, (len(points), 3))
        shirts[rng.random(len(points)) < 0.3] = self.color
        faces = rng.uniform(0.4, 1, (len(points), 1)) * (235, 185, 150)
        for (x, y), pixels_per_meter, shirt, face in zip(
            self.camera.project_points(points).tolist(),
            self.camera.compute_pixels_per_meter(points).tolist(),
            (shirts * brightness).astype(int).tolist(),
            (faces * brightness).astype(int).tolist(),
            strict=True,
        ):
            self.draw.ellipse(
                (
                    x - 0.26 * pixels_per_meter,
                    y - 0.95 * pixels_per_meter,
                    x + 0.26 * pixels_per_meter,
                    y - 0.1 * pixels_per_meter,
                ),
                tuple(shirt),
            )
            self.draw.circle((x, y - 1.05 * pixels_per_meter), 0.12 * pixels_per_meter, tuple(face))
        board_y_m = HALF_WIDTH_M + 1.7
        for left in np.arange(-7.5, 7.5, 3):
            board = [
                (left, board_y_m, 0),
                (left + 3, board_y_m, 0),
                (left + 3, board_y_m, 0.8),
                (left, board_y_m, 0.8),
            ]
            color = convert_hsv_to_rgb(rng.random(), 0.7, rng.uniform(0.25, 0.6))
            self.draw.polygon(self._project_points(board), color, (15, 15, 18), self.line_px)

    def _draw_basket(self, end_sign: int) -> None:
        draw, board, base = self.draw, end_sign * BOARD_X_M, end_sign * (HALF_LENGTH_M + 1.3)
        draw.line(
            self._project_points([(base, 0, 0), (base, 0, 1.9)]),
            _scale_brightness(self.color, 0.7),
            9 * self.line_px,
        )
        arm = [(base, 0, 1.9), (base - end_sign * 0.5, 0, 3.1), (board, 0, 3.35)]
        draw.line(self._project_points(arm), (205, 205, 210), 3 * self.line_px, "curve")
        for half_width, bottom_m, top_m, fill in (
            (0.915, 2.9, 3.97, (190, 215, 235, 80)),
            (0.3, 3.05, 3.5, None),
        ):
            corners = [
                (board, -half_width, bottom_m),
                (board, half_width, bottom_m),
                (board, half_width, top_m),
                (board, -half_width, top_m),
            ]
            if fill:
                draw.polygon(self._project_points(corners), fill)
            draw.line(self._project_points([*corners, corners[0]]), (250, 250, 250), self.line_px)
