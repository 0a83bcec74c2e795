import numpy as np
import pytest
import torch

from courtside_core.shot_labels import SHOT_TYPES
from courtside_core.video.reader import Video
from modeling_bfmd import Hit, caption_batch, caption_hits
from modeling_bfmd.inference.captioner import ShotCaption, build_shot, caption_inputs, substitute_player_name
from tests.utils.tiny_captioner import build_tiny_captioner, create_random_inputs


def force_caption(processor, caption):
    """Return the `generate` options that force the output to be `caption`."""
    tokens = processor(text=caption)["labels"][0].tolist()
    return {"prefix_allowed_tokens_fn": lambda _, prefix: [tokens[min(len(prefix), len(tokens)) - 1]]}


@pytest.mark.parametrize(
    ("caption", "allowed"),
    [
        ("[PLAYER] smashes.", ["smash"]),
        ("A net shot lifts.", ["net_shot", "lift"]),
        ("Under pressure.", SHOT_TYPES),
    ],
)
def test_caption_batch_shot_type_agrees_with_text(caption, allowed):
    model, processor = build_tiny_captioner()
    inputs = create_random_inputs(6)
    results = caption_batch(model, processor, inputs, **force_caption(processor, caption))
    with torch.no_grad():
        probabilities = model(**inputs, **processor(text=[caption] * 6)).semantic_logits[..., :12].sigmoid()
    for result, token_probabilities in zip(results, probabilities, strict=True):
        assert result.text == caption
        assert result.shot_type == max(
            allowed, key=lambda name: token_probabilities[-1, SHOT_TYPES.index(name)]
        )
        expected_confidence = (
            token_probabilities[0, SHOT_TYPES.index(result.shot_type)] / token_probabilities[0].sum()
        )
        assert result.confidence == pytest.approx(expected_confidence.item(), abs=1e-4)


def test_caption_batch_without_feedback_returns_first_mentioned_type():
    model, processor = build_tiny_captioner(use_semantic_feedback=False)
    (result,) = caption_batch(
        model, processor, create_random_inputs(1), **force_caption(processor, "A net shot lifts.")
    )
    assert (result.shot_type, result.confidence) == ("net_shot", None)


@pytest.mark.parametrize("beams", [1, 2])
def test_caption_hits_returns_timed_shots_with_rallies(noise_video, beams):
    model, processor = build_tiny_captioner()
    hits = [Hit(290, "top"), Hit(0, "top"), Hit(25, "bottom"), Hit(270)]
    with Video(noise_video) as video:
        shots = list(caption_hits(model, processor, video, hits, batch_size=3, num_beams=beams))
    assert [(s.frame, s.start_s, s.end_s, s.rally, s.side) for s in shots] == [
        (0, 0.0, 1.0, 0, "top"),
        (25, 1.0, 2.5, 0, "bottom"),
        (270, 10.8, 11.6, 1, None),
        (290, 11.6, 12.0, 1, "top"),
    ]
    for shot in shots:
        (expected_caption,) = caption_batch(
            model, processor, processor(noise_video, hits=[shot.frame]), num_beams=beams
        )
        assert shot.text == expected_caption.text


@pytest.mark.parametrize("max_cpu_tokens", [1, 10**6])
def test_caption_inputs_mixed_inputs_match_single_samples(monkeypatch, max_cpu_tokens):
    monkeypatch.setattr("modeling_bfmd.inference.captioner.MAX_CPU_TOKENS", max_cpu_tokens)
    model, processor = build_tiny_captioner()
    rng = np.random.default_rng(0)
    clip, other_clip = rng.integers(0, 255, (2, processor.num_frames, *processor.image_size, 3), np.uint8)
    shuttle_cues = {"shuttle": rng.random((processor.cue_frames, 2))}
    clips, cues = [clip, None, other_clip, None], [{}, shuttle_cues, shuttle_cues, {}]
    *captions, fallback = caption_inputs(model, processor, clips, cues)
    assert fallback.shot_type is None
    for caption, clip, cue in zip(captions, clips[:3], cues[:3], strict=True):
        (expected_caption,) = caption_batch(model, processor, processor([clip], cues=[cue]))
        assert (caption.text, caption.shot_type) == (expected_caption.text, expected_caption.shot_type)
        assert caption.confidence == pytest.approx(expected_caption.confidence, abs=2e-4)


@pytest.mark.parametrize(
    ("hit", "expected"),
    [
        (Hit(0, "top"), "The far player lifts. The far player waits as the far player's lift falls."),
        (Hit(0, "bottom"), "The near player lifts. The near player waits as the near player's lift falls."),
        (Hit(0), "The player lifts. The player waits as the player's lift falls."),
        (Hit(0, "top", r"de \1"), r"de \1 lifts. de \1 waits as de \1's lift falls."),
    ],
)
def test_substitute_player_name_uses_name_or_side(hit, expected):
    caption = ShotCaption("[PLAYER] lifts. [PLAYER] waits as [PLAYER]'s lift falls.", None, None)
    assert substitute_player_name(build_shot(hit, caption, 0, 1)).text == expected


def test_caption_hits_substitutes_player_name(noise_video, monkeypatch):
    caption = ShotCaption("[PLAYER] smashes.", "smash", 1.0)
    monkeypatch.setattr("modeling_bfmd.inference.captioner.caption_inputs", lambda *_: [caption])
    with Video(noise_video) as video:
        (shot,) = caption_hits(*build_tiny_captioner(), video, [Hit(20, player="Lin")])
    assert shot.text == "Lin smashes."
