"""Reduced precisions, and the GPU code paths as far as they can be tested on a CPU."""

import json
import threading

import numpy as np
import pytest
import torch
from transformers import pipeline

from courtside.commentary.live import commentate_live, load_commentator
from courtside_core.errors import InputError, VideoError
from courtside_core.nn.kernels import HAS_ONEDNN
from courtside_core.nn.threads import prefetch_items
from courtside_core.video_writer import write_video
from modeling_nbastream import NbaStreamForCommentary
from modeling_nbastream.layers.feature_extractor import Observation, get_observation_width
from tests.utils.tiny_commentator import (
    TINY_LAYER_SIZES,
    build_tiny_commentator,
    build_tiny_nbastream_config,
    generate_block_frames,
    requires_cuda,
)

PRECISIONS = ["bfloat16", pytest.param("int8", marks=pytest.mark.skipif(not HAS_ONEDNN, reason="not x86"))]


@pytest.fixture(scope="module")
def wide_model_directory(tmp_path_factory):
    """Return a directory with a video and a model whose layers are large enough to be quantized."""
    directory = tmp_path_factory.mktemp("wide")
    encoder = {
        "model_type": "dinov2",
        "patch_size": 8,
        "image_size": 32,
        **TINY_LAYER_SIZES,
        "hidden_size": 128,
    }
    for part in build_tiny_commentator(generator=True, vision_config=encoder):
        part.save_pretrained(directory)
    write_video(directory / "game.mp4", generate_block_frames(36), 6)
    return directory


def compute_image_features(commentator):
    model, processor = commentator
    observations = model.observer(**processor(generate_block_frames(12), device=model.device))
    return Observation.from_vectors(observations.float().cpu(), model.config).image_features


@pytest.mark.parametrize("precision", PRECISIONS)
def test_load_commentator_reduced_precision_approximates_float32(wide_model_directory, precision):
    reference_features, reduced_features = (
        compute_image_features(load_commentator(wide_model_directory, "cpu", precision_name))
        for precision_name in ("float32", precision)
    )
    assert 0 < (reduced_features - reference_features).norm() < 0.05 * reference_features.norm()


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize(
    "encoder",
    [
        {"model_type": "resnet", "embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1]},
        {"model_type": "siglip_vision_model", "patch_size": 8, **TINY_LAYER_SIZES, "hidden_size": 256},
    ],
    ids=["batch norms", "pooling by attention"],
)
def test_set_precision_other_encoders_approximate_float32(commentator, encoder, precision):
    model = NbaStreamForCommentary(build_tiny_nbastream_config(vision_config=encoder)).eval()
    reference_features = compute_image_features((model, commentator[1]))
    model.set_precision(precision)
    assert (
        compute_image_features((model, commentator[1])) - reference_features
    ).norm() < 0.05 * reference_features.norm()


def test_pipeline_precision_shares_unconverted_weights(commentator):
    model, processor = commentator
    converted_pipeline = pipeline(
        "live-commentary", model=model, processor=processor, precision="bfloat16", device="cpu"
    )
    assert (model.observer.encoder.dtype, converted_pipeline.model.observer.encoder.dtype) == (
        torch.float32,
        torch.bfloat16,
    )
    assert (
        converted_pipeline.model.localizer.ending.weight.data_ptr()
        == model.localizer.ending.weight.data_ptr()
    )


@pytest.mark.parametrize("precision", PRECISIONS)
def test_command_and_pipeline_reduced_precision_produce_same_lines(
    cli, wide_model_directory, precision, tmp_path, monkeypatch
):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    run = cli(
        "commentate",
        wide_model_directory / "game.mp4",
        "--model",
        wide_model_directory,
        "--precision",
        precision,
        "--out",
        tmp_path / "a.jsonl",
    )
    assert run.code == 0, run.err
    commentator = pipeline("live-commentary", model=str(wide_model_directory), precision=precision)
    written_rows = [json.loads(row) for row in (tmp_path / "a.jsonl").read_text().splitlines()]
    assert (
        [row["text"] for row in written_rows]
        == [line["text"] for line in commentator(wide_model_directory / "game.mp4")]
        != []
    )
    expected = compute_image_features(load_commentator(wide_model_directory, "cpu", precision))
    assert torch.equal(compute_image_features((commentator.model, commentator.processor)), expected)


def test_commentate_inapplicable_precision_is_rejected(cli, wide_model_directory):
    with pytest.raises(InputError, match="Pass it to load_commentator"):
        next(
            commentate_live(
                wide_model_directory / "game.mp4", load_commentator(wide_model_directory), precision="int8"
            )
        )
    assert (
        cli("commentate", wide_model_directory / "game.mp4", "--pbp", "log.json", "--precision", "int8").code
        == 2
    )


def test_feature_extractor_and_localizer_meta_device_never_synchronize():
    """Run on meta tensors, which have no data, so that any operation that would synchronize a GPU fails."""
    model, processor = build_tiny_commentator()
    model.to("meta")
    observations = model.observer(**processor(generate_block_frames(4), device="meta"))
    assert observations.shape == (4, get_observation_width(model.config))
    assert model.localizer(observations[None]).ending_logits.shape == (1, 4)


def test_feature_extractor_gpu_crop_path_matches_cpu_path(commentator, monkeypatch):
    model, processor = commentator
    inputs = processor(
        generate_block_frames(6), np.where(np.arange(6)[:, None, None] % 2, np.nan, np.full((6, 2, 2), 0.4))
    )
    expected = model.observer(**inputs)
    monkeypatch.setattr(torch.Tensor, "is_cpu", False, raising=False)
    monkeypatch.setattr("modeling_nbastream.layers.feature_extractor.resize_images", resize_on_cpu)
    torch.testing.assert_close(model.observer(**inputs), expected)


def resize_on_cpu(pixels, size):
    return torch.nn.functional.interpolate(pixels, tuple(size), mode="bilinear", antialias=True)


def test_prefetch_items_source_error_follows_earlier_items():
    def generate_frames():
        yield from (None, threading.current_thread(), 2)
        raise VideoError("cut off")

    prefetched_items = prefetch_items(generate_frames(), 8)
    assert [
        next(prefetched_items) is None,
        next(prefetched_items) is threading.current_thread(),
        next(prefetched_items),
    ] == [
        True,
        False,
        2,
    ]
    with pytest.raises(VideoError, match="cut off"):
        next(prefetched_items)


def test_prefetch_items_close_bounds_reads_and_closes_source():
    source_events = []

    def generate_frames():
        try:
            while True:
                yield source_events.append("frame")
        finally:
            source_events.append("closed")

    prefetched_items = prefetch_items(generate_frames(), 3)
    next(prefetched_items)
    prefetched_items.close()
    assert len(source_events) <= 5 and source_events[-1] == "closed"


@requires_cuda
def test_load_commentator_cuda_available_approximates_cpu(wide_model_directory):
    commentator = load_commentator(wide_model_directory)
    encoder, reference_features = (
        commentator.model.observer.encoder,
        compute_image_features(load_commentator(wide_model_directory, "cpu")),
    )
    assert (encoder.device.type, encoder.config._attn_implementation) == ("cuda", "sdpa")
    assert (encoder.dtype == torch.bfloat16) == torch.cuda.is_bf16_supported(including_emulation=False)
    assert (compute_image_features(commentator) - reference_features)[
        :, 0
    ].norm() < 0.05 * reference_features[:, 0].norm()
    assert list(commentate_live(wide_model_directory / "game.mp4", commentator))
