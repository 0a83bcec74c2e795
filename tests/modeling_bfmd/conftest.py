import numpy as np
import pytest

from courtside_core.video_writer import write_video
from tests.utils.pipeline_fixtures import (
    captioner_directory,
    commentator_directory,
    rally,
    run_without_courtside,
    video,
)

__all__ = ["captioner_directory", "commentator_directory", "rally", "run_without_courtside", "video"]


@pytest.fixture(scope="session")
def noise_video(tmp_path_factory):
    """Return the path of a video of random color blocks, with duration_s=12 and fps=25."""
    path = tmp_path_factory.mktemp("noise") / "noise.mp4"
    blocks = np.random.default_rng(0).integers(0, 256, (300, 4, 4, 3), dtype=np.uint8)
    write_video(path, blocks.repeat(12, 1).repeat(16, 2), 25)
    return path
