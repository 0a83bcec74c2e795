import sys
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import asdict
from threading import Event

import datasets
import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from transformers import AutoModel, pipeline

from courtside.captioning import caption_video, load_captioner
from courtside_core import read_frames
from courtside_core.errors import InputError, ModelError, NoPlayError, VideoError
from modeling_bfmd import ShotCaptioningPipeline, caption_batch

HITS = [5, 20, 26, 90]


@pytest.fixture(scope="module")
def captioner(captioner_directory):
    return pipeline("shot-captioning", model=captioner_directory)


def get_texts(shots):
    return [shot["text"] for shot in shots]


def test_pipeline_matches_caption_video(captioner, captioner_directory, video, tmp_path):
    (tmp_path / "hits.csv").write_text("frame,side\n5,top\n20,bottom\n")
    expected = [
        asdict(shot) for shot in caption_video(video, captioner_directory, hits=tmp_path / "hits.csv")
    ]
    assert (
        captioner(video, hits=[{"time_s": 20 / 6, "side": "bottom"}, {"frame": 5, "side": "top"}]) == expected
    )
    assert expected[0]["text"] != expected[1]["text"]


@pytest.mark.parametrize("options", [{}, {"trust_remote_code": True}, {"trust_remote_code": False}])
def test_pipeline_with_courtside_uses_installed_code(captioner_directory, options):
    loaded_pipeline = pipeline("shot-captioning", model=captioner_directory, **options)
    assert type(loaded_pipeline) is ShotCaptioningPipeline
    assert not [name for name in sys.modules if name.startswith("transformers_modules") and "bfmd" in name]


def test_pipeline_without_task_infers_task_from_config(captioner_directory):
    assert type(pipeline(model=captioner_directory)) is ShotCaptioningPipeline


def test_pipeline_all_input_types_return_same_shots(captioner, video):
    shots, frames = captioner(str(video), hits=HITS), read_frames(video, range(120))
    assert [shot["frame"] for shot in shots] == HITS
    assert captioner(video.read_bytes(), hits=np.array(HITS)) == shots
    assert captioner([video, {"video": {"bytes": video.read_bytes()}}], hits=HITS) == [shots, shots]
    assert get_texts(captioner(video, hits=HITS, batch_size=1)) == get_texts(shots)
    frame_shots = captioner(frames, fps=6, hits=HITS)
    assert [shot["start_s"] for shot in frame_shots] == [shot["start_s"] for shot in shots]
    for frame_input in (torch.from_numpy(frames), list(map(Image.fromarray, frames)), iter(frames)):
        assert captioner(frame_input, fps=6, hits=HITS) == frame_shots


def test_pipeline_short_clip_returns_one_shot(captioner):
    clip = np.random.default_rng(0).integers(256, size=(4, 32, 32, 3), dtype=np.uint8)
    (shot,) = captioner(clip)
    (expected_caption,) = caption_batch(
        captioner.model, captioner.processor, captioner.processor(videos=clip)
    )
    assert (shot["frame"], shot["shot_type"], shot["confidence"]) == (
        1,
        expected_caption.shot_type,
        expected_caption.confidence,
    )


def test_pipeline_accepts_video_and_shot_datasets(captioner, video):
    shots = captioner(video, hits=HITS)
    video_dataset = datasets.Dataset.from_list([{"video": video.name, "hits": hits} for hits in (HITS, [])])
    assert list(captioner(video_dataset, videos=video.parent)) == [shots, []]
    shot_dataset = datasets.Dataset.from_list([{"video": str(video), "frame": frame} for frame in HITS[::-1]])
    for rows in (shot_dataset, shot_dataset.to_iterable_dataset()):
        assert [get_texts(row)[0] for row in captioner(rows, batch_size=3)] == get_texts(shots)[::-1]


def test_pipeline_row_with_cues_needs_no_video():
    model, processor = load_captioner()
    row = {
        "frame": 30,
        "time_s": 1.0,
        "video": "absent.mp4",
        "shuttle": np.linspace([0.5, 0.8], [0.4, 0.2], 67),
    }
    (shot,) = pipeline("shot-captioning", model=model, processor=processor)(row | {"player": "Ann"})
    (expected_caption,) = caption_batch(model, processor, processor(cues=[row]))
    assert (shot["start_s"], shot["text"]) == (1.0, expected_caption.text.replace("[PLAYER]", "Ann"))


def test_pipeline_reports_progress_and_supports_cancel(captioner, video):
    reports, cancel = [], Event()
    captioner(video, hits=HITS, progress=lambda *report: reports.append(report))
    assert reports == sorted(reports)
    assert (reports[0], reports[-1], len(reports)) == ((0, 20), (20, 20), 6)
    shots = captioner.stream(video, hits=HITS, batch_size=1, cancel=cancel, progress=True)
    assert next(shots)["frame"] == 5
    cancel.set()
    with pytest.raises(CancelledError):
        next(shots)


def test_pipeline_concurrent_calls_match_sequential_calls(captioner, video):
    jobs = [[frame, frame + 9] for frame in range(0, 80, 10)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda hits: captioner(video, hits=hits), jobs)) == [
            captioner(video, hits=hits) for hits in jobs
        ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hits": [120]}, "from 0 to 119"),
        ({"hits": [1.5]}, "expected an integer frame"),
        ({"hits": [{"frame": 1, "side": "left"}]}, "expected top or bottom"),
        ({"hits": "hits.csv"}, "expected a list"),
        ({"hit": [1]}, "no option hit;"),
        ({"hits": [1], "batch_size": 0}, "batch_size is 0"),
    ],
)
def test_pipeline_invalid_option_raises(captioner, video, options, message):
    with pytest.raises(InputError, match=message):
        captioner(video, **options)


def test_pipeline_invalid_video_raises(captioner, video):
    with pytest.raises(InputError, match="fps=None"):
        captioner(np.zeros((100, 8, 8, 3), np.uint8))
    with pytest.raises(InputError, match="expected uint8"):
        captioner(np.zeros((4, 8, 8, 3)))
    with pytest.raises(InputError, match="The video is NoneType"):
        captioner(None)
    with pytest.raises(VideoError, match="cannot be opened as a video"):
        captioner(b"no video")
    with pytest.raises(NoPlayError, match="never shows a badminton court"):
        captioner(np.zeros((12, 36, 64, 3), np.uint8), fps=6)


def test_pipeline_accepts_dtype_and_device_map(captioner_directory, video):
    loaded_pipeline = pipeline(
        "shot-captioning",
        model=captioner_directory,
        dtype="bfloat16",
        device_map="auto",
        local_files_only=True,
    )
    assert loaded_pipeline.model.dtype == torch.bfloat16
    assert [shot["frame"] for shot in loaded_pipeline(video, hits=HITS)] == HITS


def test_save_pretrained_writes_complete_repo_and_loading_rejects_pickle(
    captioner, captioner_directory, tmp_path
):
    captioner.save_pretrained(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {path.name for path in captioner_directory.iterdir()}
    torch.save(load_file(tmp_path / "model.safetensors"), tmp_path / "pytorch_model.bin")
    (tmp_path / "model.safetensors").unlink()
    with pytest.raises(OSError, match=r"model\.safetensors"):
        AutoModel.from_pretrained(tmp_path)


def test_pipeline_wrong_model_type_raises(commentator_directory):
    with pytest.raises(ModelError, match="of type nbastream"):
        pipeline("shot-captioning", model=commentator_directory)
