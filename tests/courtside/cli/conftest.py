import json
from types import SimpleNamespace

import pytest

from courtside.rendering import render_badminton


@pytest.fixture(scope="session")
def match(tmp_path_factory):
    """A rendered two-rally video and its labels, from a seed that no bundled model was trained on."""
    directory = render_badminton(tmp_path_factory.mktemp("match") / "package", seed=5, matches=1, rallies=2)
    (video,) = directory.glob("videos/*/*.mp4")
    files = {
        annotation_type: directory / "annotations" / annotation_type / f"{video.stem}.json"
        for annotation_type in ("caption", "shuttle", "player_bbox", "pose")
    }
    return SimpleNamespace(video=video, shots=json.loads(files["caption"].read_text())["shots"], **files)
