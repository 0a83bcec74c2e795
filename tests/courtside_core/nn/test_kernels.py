"""The optimized kernels and lower precisions match the PyTorch reference."""

import copy
import subprocess
import sys
import threading
from unittest.mock import Mock

import pytest
import torch
from torch import nn
from torch.testing import assert_close
from transformers import AutoModel, pipeline

from courtside_core.errors import InputError
from courtside_core.nn.kernels import HAS_ONEDNN, Int8Linear, compute_linear
from courtside_core.nn.precision import set_precision
from courtside_core.video.reader import Video
from modeling_bfmd import Hit, caption_batch, caption_hits
from modeling_bfmd.inference.captioner import _GPU_GENERATION_OPTIONS
from tests.utils.tiny_captioner import (
    TEXT_CONFIG,
    VISION_CONFIG,
    build_tiny_captioner,
    create_incomplete_inputs,
    create_random_inputs,
)
from tests.utils.videos import write_numbered_video

needs_x86 = pytest.mark.skipif(not HAS_ONEDNN, reason="requires an x86 CPU with oneDNN")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="requires a CUDA GPU")


@pytest.fixture(scope="module")
def video_path(tmp_path_factory):
    return write_numbered_video(tmp_path_factory.mktemp("video") / "video.mp4", 250)


@pytest.fixture(scope="module")
def wide_captioner():
    """Return a captioner with 512 tokens of width 256, which is large enough for every fast path."""
    vision_config = VISION_CONFIG | {
        "patch_size": 2,
        "hidden_size": 256,
        "num_hidden_layers": 2,
        "intermediate_size": 256,
    }
    return build_tiny_captioner(vision_config=vision_config, text_config=TEXT_CONFIG | {"init_std": 0.1})


@needs_x86
@pytest.mark.parametrize("row_count", [130, 0])
def test_compute_linear_with_gradients_matches_pytorch(monkeypatch, row_count):
    monkeypatch.setattr("courtside_core.nn.kernels._USE_ONEDNN_FOR_TRAINING", True)
    torch.manual_seed(0)
    tensors = [torch.randn(shape, requires_grad=True) for shape in [(260, 2, row_count), (300, 260), (300,)]]
    inputs, weight, bias = tensors
    results = []
    for function in (nn.functional.linear, compute_linear):
        outputs = function(inputs.permute(1, 2, 0), weight / 16, bias)
        results.append([outputs, *torch.autograd.grad(outputs.sin().sum(), tensors)])
    assert_close(*results, atol=1e-3, rtol=1e-3)
    assert outputs.grad_fn.next_functions[0][0].name().startswith("_LinearFunction")


@pytest.mark.parametrize(
    "inputs", [create_random_inputs(2), create_incomplete_inputs()], ids=["complete", "incomplete"]
)
@pytest.mark.parametrize("cache", ["dynamic", "static"])
def test_generate_logits_match_teacher_forced_forward(wide_captioner, inputs, cache):
    model, _ = wide_captioner
    options = {"output_logits": True, "return_dict_in_generate": True, "cache_implementation": cache}
    generation_output = model.generate(**inputs, min_new_tokens=5, max_new_tokens=5, **options)
    # Teacher forcing uses the unmodified cross-attention.
    expected = model(**inputs, decoder_input_ids=generation_output.sequences[:, :-1])
    assert_close(torch.stack(generation_output.logits, 1), expected.logits, atol=2e-3, rtol=0)
    assert_close(
        model.feedback.compute_cached_logits(generation_output.cache),
        expected.semantic_logits,
        atol=2e-3,
        rtol=0,
    )


def test_caption_batch_gpu_options_keep_captions():
    captioner, inputs = build_tiny_captioner(), create_incomplete_inputs()
    for num_beams in (1, 2):
        expected = caption_batch(*captioner, inputs, num_beams=num_beams, use_cache=False)
        actual = caption_batch(*captioner, inputs, num_beams=num_beams, **_GPU_GENERATION_OPTIONS)
        assert [(c.text, c.shot_type) for c in actual] == [(c.text, c.shot_type) for c in expected]
        assert [c.confidence for c in actual] == pytest.approx([c.confidence for c in expected], abs=2e-4)


@pytest.mark.parametrize("precision", ["bfloat16", pytest.param("int8", marks=needs_x86)])
@torch.no_grad()
def test_set_precision_logits_stay_near_float32(wide_captioner, precision):
    model, inputs, token_ids = (
        copy.deepcopy(wide_captioner[0]),
        create_incomplete_inputs(),
        torch.arange(3, 15).view(4, 3),
    )
    expected = model(**inputs, decoder_input_ids=token_ids).logits
    model.set_precision(precision)
    error = (model(**inputs, decoder_input_ids=token_ids).logits - expected).norm() / expected.norm()
    assert 1e-4 < error < 0.06
    assert len(caption_batch(model, wide_captioner[1], inputs, num_beams=2, max_new_tokens=3)) == 4


@needs_x86
@torch.no_grad()
def test_int8_linear_row_is_independent_of_batch():
    layer, rows = nn.Sequential(nn.Linear(256, 256)), torch.randn(3, 256) * torch.tensor([[1], [1e4], [0]])
    set_precision(layer, "int8")
    assert_close(layer(rows), torch.cat([layer(row[None]) for row in rows]))


@needs_x86
def test_save_pretrained_int8_model_raises(wide_captioner, tmp_path):
    model = copy.deepcopy(wide_captioner[0])
    model.set_precision("int8")
    with pytest.raises(InputError, match="cannot be saved"):
        model.save_pretrained(tmp_path)
    assert not list(tmp_path.iterdir())


@needs_x86
@pytest.mark.slow
def test_int8_linear_without_vnni_does_not_overflow(monkeypatch):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    code = """
import torch
torch.cpu.get_capabilities = dict
from courtside_core.nn.precision import set_precision
layer = torch.nn.Sequential(torch.nn.Linear(256, 256, bias=False)).requires_grad_(False)
layer[0].weight.fill_(1)
set_precision(layer, "int8")
print(layer(torch.ones(8, 256)).mean().item())
"""
    assert float(subprocess.check_output([sys.executable, "-c", code])) == pytest.approx(256, rel=1e-3)


@needs_x86
def test_pipeline_int8_keeps_original_and_saved_weights(wide_captioner, video_path, tmp_path):
    model, processor = wide_captioner
    original_state = copy.deepcopy(model.state_dict())
    captioner = pipeline("shot-captioning", model=model, processor=processor, precision="int8", device="cpu")
    assert len(captioner(video_path, hits=[20])) == 1
    assert isinstance(captioner.model.lm_head, Int8Linear)
    captioner.save_pretrained(tmp_path)
    assert isinstance(AutoModel.from_pretrained(tmp_path, precision="int8").lm_head, Int8Linear)
    assert_close(model.state_dict(), original_state, atol=0, rtol=0)
    assert_close(type(model).from_pretrained(tmp_path).state_dict(), original_state, atol=0, rtol=0)


def test_caption_hits_gpu_error_stops_prefetch_thread(video_path, monkeypatch):
    model, processor = build_tiny_captioner()
    monkeypatch.setattr("modeling_bfmd.inference.captioner.caption_inputs", Mock(side_effect=MemoryError))
    with Video(video_path) as video, pytest.raises(MemoryError) as error_info:
        next(caption_hits(model.to("meta"), processor, video, [Hit(20), Hit(90), Hit(200)], batch_size=1))
    assert error_info.traceback and not [
        thread for thread in threading.enumerate() if "read-ahead" in thread.name
    ]


def test_set_precision_unknown_value_raises():
    with pytest.raises(InputError, match="expected one of auto, float32"):
        set_precision(nn.Linear(1, 1), "fp8")


@needs_cuda
def test_pipeline_on_cuda_matches_cpu(video_path):
    def run_pipeline(**options):
        model, processor = build_tiny_captioner()
        captioner = pipeline("shot-captioning", model=model, processor=processor, **options)
        return captioner.model.dtype, [shot["text"] for shot in captioner(video_path, hits=[20, 90, 200])]

    assert run_pipeline(device="cuda", precision="float32") == run_pipeline(device="cpu")
    dtype, texts = run_pipeline(device="cuda")
    assert (dtype, len(texts)) == (torch.bfloat16, 3)
