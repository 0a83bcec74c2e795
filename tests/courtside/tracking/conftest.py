import pytest

from courtside_core.video.reader import Video
from tests.utils.videos import write_numbered_video


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """An open video of 60 numbered frames, 320x180 at 30 fps."""
    path = tmp_path_factory.mktemp("video") / "rally.mp4"
    with Video(write_numbered_video(path, 60, fps=30, size=(180, 320))) as reader:
        yield reader
