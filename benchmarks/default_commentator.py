"""A streaming model for timing, tuned to trigger about every 30 s on a given clip."""

from pathlib import Path

import torch

from courtside.commentary.live import Commentator, load_commentator
from courtside_core.video.sampling import sample_file_frames
from modeling_nbastream.configuration_nbastream import ANCHORS, NbaStreamConfig
from modeling_nbastream.facts import EVENT_TYPES
from modeling_nbastream.generator import DEFAULT_LANGUAGE_MODEL, load_language_model
from modeling_nbastream.layers.pretrained_encoder import load_encoder
from modeling_nbastream.modeling_nbastream import NbaStreamForCommentary
from modeling_nbastream.processing_nbastream import NbaStreamProcessor

# NBA_Streaming has an event every 32 s. The trigger fires at its first rise after this gap.
_MIN_GAP_S = 27
_PLAYER_COUNT, _ACTIONS = 539, ["driving layup", "pullup jump shot", "bad pass", "personal foul"]


@torch.no_grad()
def save_commentator(directory: Path, clip: Path, trained: str | None) -> None:
    """Save the `trained` model, or an untrained default one, with its threshold set for `clip` looped."""
    model, processor = load_commentator(trained, "cpu") if trained else _build_untrained_commentator()
    frames = [
        frame.pixels for frame in sample_file_frames(clip, model.config.rate_hz, processor.get_decode_size)
    ]
    observations = model.observer(**processor(frames))
    if not trained:
        for stage in (model.localizer, model.semantics):
            stage.steps.fit_normalization(observations)
    looped_observations = observations.repeat(2 + model.config.context_steps // len(frames), 1)
    probabilities = model.localizer(looped_observations[None]).ending_logits[0, -len(frames) :].sigmoid()
    model.config.threshold, model.config.min_gap_s = float(probabilities.median()), _MIN_GAP_S
    model.save_pretrained(directory)
    processor.save_pretrained(directory)


def _build_untrained_commentator() -> Commentator:
    """Build the slowest case: a ball is detected in every frame, and most draft tokens are rejected."""
    torch.manual_seed(0)
    (encoder, settings), (language_model, tokenizer) = (
        load_encoder(),
        load_language_model(DEFAULT_LANGUAGE_MODEL),
    )
    config = NbaStreamConfig(
        **settings,
        text_config=language_model.config,
        tracker_config={"targets": ANCHORS, "colour": True, "context_frames": 0},
        ball_source="tracker",
        anchors=ANCHORS,
        players=[f"A. Alder{index}" for index in range(_PLAYER_COUNT)],
        actions=_ACTIONS,
        actions_of_type=dict.fromkeys(EVENT_TYPES, _ACTIONS),
        identity_threshold=0.0,
    )
    model = NbaStreamForCommentary(config).eval()
    assert model.generator is not None and model.observer.tracker is not None
    model.observer.encoder.load_state_dict(encoder.state_dict())
    model.generator.language_model.load_state_dict(language_model.state_dict())
    torch.nn.init.zeros_(model.observer.tracker.head.bias)
    return Commentator(model, NbaStreamProcessor(tokenizer))
