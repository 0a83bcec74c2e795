"""A rendered court with a ball and two players whose positions are known at any time and frame size."""

import numpy as np
from PIL import Image, ImageDraw

from courtside.analysis.court.geometry import CORNERS_M, compute_homography, list_court_lines, project_points
from courtside_core.video_writer import write_video

DURATION_S = 6
CORNERS = np.array([(0.33, 0.42), (0.67, 0.42), (0.8, 0.93), (0.2, 0.93)])
_METERS_TO_FRACTIONS = compute_homography(CORNERS_M, CORNERS)


def get_ball_position(time_s):
    """Return (x, y) as fractions of the frame."""
    return np.array([0.5 + 0.25 * np.sin(2.3 * time_s), 0.3 + 0.2 * np.cos(0.5 * time_s**2 + 2 * time_s)])


def get_feet_m(time_s):
    """Return the positions of the far and the near player, in court meters."""
    return np.array(
        [(2 * np.sin(1.9 * time_s), 3.5 + np.cos(time_s)), (2 * np.cos(2.2 * time_s), -4 + np.sin(time_s))]
    )


def get_feet(time_s):
    return project_points(_METERS_TO_FRACTIONS, get_feet_m(time_s))


def write_scene(path, size=(640, 360), fps=20, start_s=0, border_px=0):
    """Render the scene to `path`, with `border_px` black columns on the left and the right."""
    background = Image.new("RGB", (2 * size[0], 2 * size[1]), (20, 110, 70))
    for left, right, near, far in list_court_lines():
        endpoints = project_points(_METERS_TO_FRACTIONS, [(left, near), (right, far)]) * background.size
        ImageDraw.Draw(background).line(endpoints.ravel().tolist(), "white", 3)
    background = background.resize(size)

    def render_frame(time_s):
        image, scale = background.copy(), size[1] / 360
        draw = ImageDraw.Draw(image)
        for x, y in get_feet(time_s) * size:
            draw.rectangle((x - 8 * scale, y - 60 * scale, x + 8 * scale, y), (250, 200, 60))
        draw.circle((get_ball_position(time_s) * size).tolist(), 3 * scale, "white")
        return np.pad(np.asarray(image), ((0, 0), (border_px, border_px), (0, 0)))

    write_video(
        path, map(render_frame, np.arange(start_s * fps, DURATION_S * fps) / fps), fps, preset="ultrafast"
    )
    return path
