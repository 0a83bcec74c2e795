"""Comparison of the optimized captioner with the benchmark baseline, which uses unmodified modules."""

import numpy as np
import pytest
import torch

from benchmarks.baseline_captioner import BaselineCaptioner
from courtside_core import Video
from modeling_bfmd import Hit, caption_hits, new_captioner

TOKEN_COUNT, FRAMES = 12, [20, 150]


@pytest.mark.slow
def test_caption_hits_full_size_model_matches_baseline_captioner(noise_video):
    torch.manual_seed(0)
    model, processor = new_captioner("paper", backbone=None)
    model.eval().generation_config.update(min_length=TOKEN_COUNT + 1, max_length=TOKEN_COUNT + 1)
    baseline = BaselineCaptioner(model, processor)
    with Video(noise_video) as video:
        shots = list(caption_hits(model, processor, video, list(map(Hit, FRAMES))))
        clips = np.stack([clip for _, clip in processor.cut_clips(video, FRAMES)])
    token_ids, logits = baseline.generate(clips, TOKEN_COUNT, use_cache=False)
    assert [shot.text for shot in shots] == processor.batch_decode(token_ids)
    with torch.inference_mode():
        step_logits = model.generate(
            **processor(clips), output_logits=True, return_dict_in_generate=True
        ).logits
    torch.testing.assert_close(
        step_logits[-1][logits.isfinite()], logits[logits.isfinite()], atol=1e-4, rtol=0
    )
