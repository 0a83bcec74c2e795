"""The commentator's layers, losses, labels and configuration."""

import math

import numpy as np
import pytest
import torch

from courtside_core.errors import InputError
from modeling_nbastream.facts import EVENT_TYPES, ROLES
from modeling_nbastream.layers.feature_extractor import (
    FrameFeatureExtractor,
    Observation,
    get_observation_width,
)
from modeling_nbastream.layers.losses import (
    IGNORE_INDEX,
    compute_class_balanced_weights,
    compute_focal_loss,
    compute_set_loss,
    compute_supervised_contrastive_loss,
)
from modeling_nbastream.layers.semantic_heads import encode_event_labels
from modeling_nbastream.layers.semantics import EventSemantics, stack_windows
from modeling_nbastream.text.parser import parse_commentary
from tests.utils.tiny_commentator import (
    FRAME_SIZE,
    TINY_LAYER_SIZES,
    build_tiny_commentator,
    build_tiny_nbastream_config,
    generate_block_frames,
    stream_frames,
)

BALL_FROM_FILE = {"ball_source": "file", "tracker_config": None, "anchors": ["ball"]}


def test_candidate_lengths_default_config_has_37_values():
    lengths_s = build_tiny_nbastream_config(longest_s=20.0).candidate_lengths_s
    assert (len(lengths_s), lengths_s[0], lengths_s[1], lengths_s[-1]) == (37, 2, 2.5, 20)


def test_compute_focal_loss_matches_formula():
    logits = torch.logit(torch.tensor([0.9, 0.9]))
    expected = [-(0.1**2) * math.log(0.9), -(0.9**2) * math.log(0.1)]
    assert compute_focal_loss(logits, torch.tensor([1.0, 0.0]), 2).tolist() == pytest.approx(
        expected, rel=1e-4
    )


def test_compute_class_balanced_weights_follow_effective_number():
    weights = compute_class_balanced_weights(torch.tensor([1.0, 2.0, 1000.0]), beta=0.99)
    assert (weights[0] / weights).tolist() == pytest.approx([1, 1.99, 100], rel=1e-3)


def test_compute_set_loss_is_invariant_to_step_order():
    probabilities = torch.tensor([[[0.8, 0.1, 0.1], [0.2, 0.6, 0.2], [0.0, 0.0, 1.0]]]).clamp(min=1e-9)
    mask, labels = torch.tensor([[True, True, False]]), torch.tensor([[0, IGNORE_INDEX, 1]])
    expected = -(math.log(0.5) + math.log(0.35)) / 2
    assert compute_set_loss(probabilities.log(), mask, labels).item() == pytest.approx(expected, rel=1e-5)
    assert compute_set_loss(probabilities.log()[:, [1, 0, 2]], mask, labels).item() == pytest.approx(
        expected, rel=1e-5
    )


def test_compute_supervised_contrastive_loss_matches_formula():
    appearances = torch.tensor([[[1.0, 0]], [[0.6, 0.8]], [[0, 3.0]], [[9.0, 9.0]]])
    losses = compute_supervised_contrastive_loss(appearances, torch.tensor([[5], [5], [2], [IGNORE_INDEX]]))
    expected = [math.log(1 + math.exp(-6)), math.log(1 + math.exp(2)), 0, 0]
    assert losses.tolist() == pytest.approx(expected, abs=1e-5)


def test_encode_event_labels_assisted_layup_returns_class_indices():
    text = "Ann Alder makes a driving layup two-pointer, assisted by Zed Zelkova."
    labels = encode_event_labels([parse_commentary(text)], build_tiny_nbastream_config())
    assert EVENT_TYPES[labels.event_type.item()] == "2pt_made"
    assert [ROLES[index] for index in labels.roles[0].nonzero()] == ["shooter", "assister"]
    assert labels.identities[0].tolist() == [0] + [IGNORE_INDEX] * 11
    assert labels.shot_attributes[0].tolist() == [1, 0, 1] + [0] * 12


@pytest.mark.parametrize(
    ("overrides", "untrained_modules"),
    [
        ({}, set()),
        ({"use_event_attributes": False}, {"event.attributes"}),
        ({"use_identities": False, "use_actions": False}, set()),
    ],
)
def test_semantics_backward_reaches_every_enabled_module(overrides, untrained_modules):
    config = build_tiny_nbastream_config(**overrides)
    model = EventSemantics(config)
    texts = ["Ann Alder makes a driving layup two-pointer.", "Bo Birch commits a personal foul."]
    windows = [torch.randn(step_count, get_observation_width(config)) for step_count in (5, 9)]
    model(
        *stack_windows(windows), encode_event_labels(list(map(parse_commentary, texts)), config)
    ).loss.backward()
    assert {
        name.rsplit(".", 2)[0] for name, parameter in model.named_parameters() if parameter.grad is None
    } == untrained_modules


def test_semantics_padding_does_not_change_outputs():
    config = build_tiny_nbastream_config()
    model, windows = (
        EventSemantics(config).eval(),
        [torch.rand(index, get_observation_width(config)) for index in (4, 20)],
    )
    single_output, batched_output = model(*stack_windows(windows[:1])), model(*stack_windows(windows))
    for name in ("event_logits", "identity_logits", "action_logits", "visual_tokens"):
        torch.testing.assert_close(batched_output[name][:1], single_output[name])


def test_feature_extractor_crops_at_ball_or_uses_full_frame():
    config = build_tiny_nbastream_config(**BALL_FROM_FILE)
    frames = torch.zeros(4, *FRAME_SIZE, 3, dtype=torch.uint8)
    patch = torch.randint(256, (16, 16, 3), dtype=torch.uint8)
    frames[0, 8:24, 16:32] = frames[1, 40:56, 64:80] = frames[2, 8:24, 16:32] = frames[3, :16, :16] = patch
    points = torch.tensor([[[24, 16]], [[72, 48]], [[72, 48]], [[np.nan, np.nan]]]) / torch.tensor([96, 64])
    image_features, _, point_features = Observation.from_vectors(
        FrameFeatureExtractor(config)(frames, points), config
    )
    assert torch.equal(image_features[0, 1], image_features[1, 1])
    assert not torch.equal(image_features[0, 1], image_features[2, 1])
    assert torch.equal(image_features[3, 1], image_features[3, 0])
    assert point_features[:, 0].tolist() == [[-0.25, -0.25, 1], [0.25, 0.25, 1], [0.25, 0.25, 1], [0, 0, 0]]


def test_forward_without_ball_anchoring_ignores_points():
    model, processor = build_tiny_commentator(**BALL_FROM_FILE)
    first_inputs, second_inputs = (
        processor(generate_block_frames(12), np.full((12, 1, 2), position)) for position in (0.2, 0.7)
    )
    assert not torch.equal(model(**first_inputs).ending_logits, model(**second_inputs).ending_logits)
    model.config.use_ball_anchoring = False
    assert torch.equal(model(**first_inputs).ending_logits, model(**second_inputs).ending_logits)


def test_stream_without_completeness_uses_fixed_lengths():
    commentator = build_tiny_commentator(
        use_completeness=False, event_lengths_s=dict.fromkeys(EVENT_TYPES, 3.5)
    )
    lines = [line for line in stream_frames(commentator, generate_block_frames(240)) if line.start_s > 0]
    assert {round(line.end_s - line.start_s, 2) for line in lines} == {3.5}


@pytest.mark.parametrize(
    "encoder",
    [
        {"model_type": "vit", "patch_size": 8, "image_size": 32, "intermediate_size": 16, **TINY_LAYER_SIZES},
        {
            "model_type": "clip_vision_model",
            "patch_size": 8,
            "image_size": 32,
            "intermediate_size": 16,
            **TINY_LAYER_SIZES,
        },
        {
            "model_type": "siglip_vision_model",
            "patch_size": 8,
            "image_size": 32,
            "intermediate_size": 16,
            **TINY_LAYER_SIZES,
        },
        {"model_type": "resnet", "embedding_size": 4, "hidden_sizes": [8, 12], "depths": [1, 1]},
    ],
    ids=lambda encoder: encoder["model_type"],
)
def test_stream_other_encoders_without_ball_produce_lines(encoder):
    assert stream_frames(
        build_tiny_commentator(vision_config=encoder, ball_source="none", tracker_config=None),
        generate_block_frames(120),
    )


def test_feature_extractor_mismatched_ball_source_raises_input_error():
    frames = torch.from_numpy(generate_block_frames(1))
    with pytest.raises(InputError, match="Pass --ball"):
        FrameFeatureExtractor(build_tiny_nbastream_config(**BALL_FROM_FILE))(frames)
    with pytest.raises(InputError, match="trained without the ball"):
        FrameFeatureExtractor(build_tiny_nbastream_config(ball_source="none", tracker_config=None))(
            frames, torch.zeros(1, 1, 2)
        )


@pytest.mark.parametrize("overrides", [{"threshold": 1.5}, {"ball_source": "none"}, {"shortest_s": 30}])
def test_config_invalid_value_raises_input_error(overrides):
    with pytest.raises(InputError, match=next(iter(overrides))):
        build_tiny_nbastream_config(**overrides)
