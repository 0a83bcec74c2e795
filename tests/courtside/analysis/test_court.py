"""Court detection and parsing, against exact rendered corners and labeled real ones."""

import json

import numpy as np
import pytest
from PIL import Image

from benchmarks.accuracy.court_finding import TOLERANCE_PX, measure_max_corner_error, read_labeled_courts
from courtside.analysis.court.detector import find_court
from courtside.analysis.court.geometry import CORNERS, Court
from courtside.analysis.court.reader import read_court
from courtside.frame_median import compute_median_frame
from courtside.rendering.badminton.drawing import _draw_background
from courtside.rendering.camera import PinholeCamera
from courtside.rendering.title_cards import draw_title_cards
from courtside_core.errors import InputError
from courtside_core.video.reader import Video
from courtside_core.video_writer import write_video

CAMERAS = {
    "broadcast": PinholeCamera((0, -28, 8), (0, 0, 1.2), 1220, 640, 360),
    "off center": PinholeCamera((3, -20, 9), (0, 0, 0.5), 1500, 1280, 720),
    "low, 4:3": PinholeCamera((0, -14, 4), (0, -1, 0.5), 600, 640, 480),
}
INPUT_CORNERS = [[430, 385], [860.5, 385], [1000, 665], [290, 665]]


def project_corners(camera):
    return camera.project_points(np.array(list(CORNERS.values())))


def draw_court_image(camera):
    return np.array(_draw_background(np.random.default_rng(0), camera))


def find_court_in_images(tmp_path, images, frames=None):
    write_video(tmp_path / "video.mp4", images, 30, preset="ultrafast")
    with Video(tmp_path / "video.mp4") as video:
        return find_court(video, frames)


def test_to_metres_projected_floor_points_round_trip():
    camera, meters = CAMERAS["off center"], np.array([[1.5, 4, 0], [-2, -6, 0], [np.nan, 0, 0]])
    court = Court(project_corners(camera))
    np.testing.assert_allclose(
        court.to_metres(camera.project_points(meters)), [[1.5, 4], [-2, -6], [np.nan] * 2]
    )
    with pytest.raises(InputError, match="clockwise"):
        Court(project_corners(camera)[::-1])


@pytest.mark.parametrize("name", CAMERAS)
def test_find_court_moving_occluder_returns_rendered_corners(tmp_path, name):
    camera = CAMERAS[name]
    images = [draw_court_image(camera)]
    images += [images[0].copy() for _ in range(6)]
    for index, image in enumerate(images):
        image[:, index * camera.width // 7 : (index + 1) * camera.width // 7] = 250
    errors = np.linalg.norm(find_court_in_images(tmp_path, images).corners - project_corners(camera), axis=1)
    assert errors.max() * 720 / camera.height < 5


def test_find_court_close_ups_are_ignored(tmp_path):
    camera = CAMERAS["broadcast"]
    court = draw_court_image(camera)
    close_up = np.array(Image.fromarray(court).resize((640, 360), box=(180, 120, 460, 280)))
    noise = np.random.default_rng(0).integers(0, 256, court.shape, np.uint8)
    non_court_images = [close_up] * 3 + [noise, *draw_title_cards(1, (360, 640), np.random.default_rng(0))]
    assert find_court_in_images(tmp_path, [*non_court_images, court, court]).corners == pytest.approx(
        project_corners(camera), abs=2.5
    )
    assert find_court_in_images(tmp_path, [*non_court_images, court, court], range(5)) is None
    assert find_court_in_images(tmp_path, [court], []) is None


def test_compute_median_frame_odd_count_matches_numpy():
    images = np.random.default_rng(0).integers(0, 256, (7, 20, 20), np.uint8)
    assert (compute_median_frame(images) == np.median(images, axis=0)).all()


def test_read_court_any_format_and_order_returns_sorted_corners(tmp_path):
    (tmp_path / "m_court.json").write_text(
        json.dumps({"court": dict(zip(CORNERS, INPUT_CORNERS, strict=True))})
    )
    (tmp_path / "court.csv").write_text("Corner;X;Y\nd;290;665\na;430;385\nb;860,5;385\nc;1000;665\n")
    inline_sources = ["430,385,860.5,385,1000,665,290,665", "(430, 385) (860.5, 385) (290, 665) (1000, 665)"]
    for source in (*inline_sources, tmp_path / "m_court.json", str(tmp_path / "court.csv")):
        assert read_court(source).corners.tolist() == INPUT_CORNERS


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("1,2,3", "has 3 numbers; expected 8"),
        ("0.3,0.5,0.7,0.5,0.8,0.9,0.2,0.9", "fractions of the frame"),
        ("10,10,20,20,30,30,40,40", "do not enclose a court"),
        ("absent.json", "absent.json"),
        ("absent.csv", "absent.csv"),
    ],
)
def test_read_court_invalid_source_raises_input_error(source, message):
    with pytest.raises(InputError, match=message):
        read_court(source)


def test_find_court_real_video_detects_badminton_only(real_data):
    for path, labeled_corners in list(read_labeled_courts(real_data, "rest").items())[::20]:
        assert measure_max_corner_error(path, labeled_corners) <= TOLERANCE_PX, path
    with Video(real_data / "nba_clips" / "dpbp_PLAY_5.mp4") as video:
        assert find_court(video) is None
