"""Tiny random commentators, and synthetic frames that trigger their events."""

import numpy as np
import pytest
import torch

from modeling_bfmd import learn_tokenizer
from modeling_nbastream.configuration_nbastream import NbaStreamConfig
from modeling_nbastream.facts import EVENT_TYPES
from modeling_nbastream.modeling_nbastream import NbaStreamForCommentary
from modeling_nbastream.processing_nbastream import NbaStreamProcessor

FRAME_SIZE = (64, 96)
PLAYERS = ["Ann Alder", "Bo Birch", "Cy Cedar", "Cal Cedar"]
ACTIONS = ["driving layup", "jump shot", "bad pass", "personal foul"]
TINY_LAYER_SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}

requires_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")


def build_tiny_nbastream_config(**overrides):
    settings = {
        "vision_config": {"model_type": "dinov2", "patch_size": 8, "image_size": 32, **TINY_LAYER_SIZES},
        "tracker_config": {
            "targets": ["ball", "rim"],
            "image_size": FRAME_SIZE,
            "colour": True,
            "context_frames": 0,
            "widths": [4, 4, 4],
        },
        "ball_source": "tracker",
        "anchors": ["ball", "rim"],
        "frame_size": (16, 24),
        "crop_size": 16,
        "width": 16,
        "cell_width": 4,
        "localizer_dilations": [1, 2, 4],
        "semantic_dilations": [1, 2],
        "longest_s": 5.0,
        "players": PLAYERS,
        "actions": ACTIONS,
        "actions_of_type": dict.fromkeys(EVENT_TYPES, ACTIONS),
        "identity_threshold": 0.0,
    }
    return NbaStreamConfig(**settings | overrides)


def build_tiny_commentator(generator=False, **overrides):
    """Return (model, processor), calibrated to emit an event every few seconds on `generate_block_frames`."""
    torch.manual_seed(0)
    tokenizer = learn_tokenizer(["A. Alder makes a driving layup two-pointer."])
    if generator:
        tokens = {"vocab_size": len(tokenizer), "bos_token_id": 1, "eos_token_id": 2}
        text_config = {"model_type": "llama", "intermediate_size": 16, "tie_word_embeddings": True}
        overrides["text_config"] = text_config | TINY_LAYER_SIZES | tokens
    model, processor = (
        NbaStreamForCommentary(build_tiny_nbastream_config(**overrides)).eval(),
        NbaStreamProcessor(tokenizer),
    )
    with torch.no_grad():
        if model.observer.tracker is not None:
            model.observer.tracker.head.bias.fill_(-2)
        points = np.full((240, 2, 2), 0.5) if model.config.ball_source == "file" else None
        inputs = processor(generate_block_frames(240), points)
        for stage in (model.localizer, model.semantics):
            stage.steps.fit_normalization(model.observer(**inputs))
        model.config.threshold = float(model(**inputs).ending_logits.sigmoid().quantile(0.83))
    return model, processor


def generate_block_frames(count, seed=0):
    """Return `count` frames of random color blocks that change every three frames."""
    rng = np.random.default_rng(seed)
    blocks = rng.integers(256, size=(count, 4, 6, 3), dtype=np.uint8).repeat(3, 0)[:count]
    return blocks.repeat(FRAME_SIZE[0] // 4, 1).repeat(FRAME_SIZE[1] // 6, 2)


def stream_frames(commentator, frames, chunk_size=8, **options):
    model, processor = commentator
    with model.stream(processor, **options) as stream:
        lines = [
            line
            for start in range(0, len(frames), chunk_size)
            for line in stream.push(frames[start : start + chunk_size])
        ]
        return lines + stream.flush()


def get_comparable_fields(lines):
    """Return the fields of `lines` except `confidence`, whose last digit depends on the batching."""
    return [
        (line.start_s, line.end_s, line.emitted_s, line.event_type, line.action, line.players, line.text)
        for line in lines
    ]
