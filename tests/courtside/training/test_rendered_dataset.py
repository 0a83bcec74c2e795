from courtside.training.shot_captioning.task import BadmintonRenderSettings, _render_dataset
from dataset_scripts.folder import open_dataset


def test_render_dataset_with_partial_output_of_killed_run_succeeds(tmp_path):
    (tmp_path / "rendered" / ".partial" / "new").mkdir(parents=True)
    dataset = _render_dataset(BadmintonRenderSettings(matches=3, rallies=1, width=160), 0, tmp_path)
    assert len(open_dataset(dataset).load("rallies", "train")) == 1
