"""Each of the paper's equations, computed directly and compared with its module."""

import math

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close
from transformers import VideoMAEConfig, VideoMAEModel

from modeling_bfmd.layers.fusion import compute_cue_features
from modeling_bfmd.shot_vocabulary import SEMANTIC_LABELS
from tests.utils.tiny_captioner import VISION_CONFIG, build_tiny_captioner, create_random_inputs

CUES = ("positions", "poses", "shuttle")


@pytest.fixture(scope="module")
def model():
    return build_tiny_captioner()[0].requires_grad_(False)


def apply_linear(layer, x):
    return x @ layer.weight.T + layer.bias


def apply_gelu(x):
    return x * (1 + torch.erf(x / math.sqrt(2))) / 2


def apply_layer_norm(norm, x):
    centered_inputs = x - x.mean(-1, keepdim=True)
    return (
        centered_inputs / (centered_inputs.square().mean(-1, keepdim=True) + norm.eps).sqrt() * norm.weight
        + norm.bias
    )


def compute_attention(module, queries, keys, causal=False):
    q, k, v = (
        apply_linear(module.q_proj, queries),
        apply_linear(module.k_proj, keys),
        apply_linear(module.v_proj, keys),
    )
    heads = []
    for q_i, k_i, v_i in zip(q.chunk(4, -1), k.chunk(4, -1), v.chunk(4, -1), strict=True):
        scores = q_i @ k_i.mT / math.sqrt(q_i.shape[-1])
        if causal:
            scores = scores + torch.full_like(scores, -math.inf).triu(1)
        heads.append(scores.softmax(-1) @ v_i)
    return apply_linear(module.out_proj, torch.cat(heads, -1))


def encode_visual_tokens(model, pixel_values):
    return model.encoder.backbone(*model.encoder.backbone.encode_frozen(pixel_values))


def build_reference_videomae(backbone):
    reference = VideoMAEModel(VideoMAEConfig(**VISION_CONFIG, use_mean_pooling=False)).eval()
    reference.embeddings.patch_embeddings.projection.load_state_dict(backbone.projection.state_dict())
    reference.encoder.layer.load_state_dict(backbone.layer.state_dict())
    reference.layernorm.load_state_dict(backbone.layernorm.state_dict())
    return reference


def test_video_backbone_equation_1_matches_videomae(model):
    pixels = create_random_inputs()["pixel_values"]
    assert_close(
        encode_visual_tokens(model, pixels),
        build_reference_videomae(model.encoder.backbone)(pixels).last_hidden_state,
    )


def test_video_backbone_keep_ratio_matches_videomae_on_moving_tubelets():
    model, _ = build_tiny_captioner(keep_ratio=0.125)
    pixels = create_random_inputs(1)["pixel_values"][:, :1].repeat(1, 4, 1, 1, 1)
    pixels[0, 0, :, 9, 17] += 3  # Motion in time step 0 only, at patch row 1, column 2.
    pixels[0, 3, :, 30, 2] += 3  # Motion in time step 1 only, at patch row 3, column 0.
    pixels[0, 2:, :, 1, 1] += 3  # Motion between the time steps counts for both, at patch row 0, column 0.
    is_masked = torch.ones(1, 32, dtype=torch.bool)
    is_masked[0, [6, 16 + 12, 0, 16]] = False
    expected = build_reference_videomae(model.encoder.backbone)(
        pixels, bool_masked_pos=is_masked
    ).last_hidden_state
    assert_close(encode_visual_tokens(model, pixels), expected)


def test_token_refiner_matches_equations_2_to_5(model):
    refiner, tokens = model.encoder.refiner, torch.randn(2, 7, 32)
    expected = apply_layer_norm(refiner.norm, tokens + compute_attention(refiner.attention, tokens, tokens))
    assert_close(refiner(tokens, torch.ones(2, 7, dtype=torch.bool)), expected)


def test_cue_encoder_matches_equations_6_to_10(model):
    encoder, inputs = model.encoder.cue_encoder, create_random_inputs()
    cue_embeddings = []
    for name in CUES:
        input_layer, _, output_layer = encoder.mlps[name]
        cue_embeddings.append(
            apply_linear(
                output_layer,
                apply_gelu(apply_linear(input_layer, compute_cue_features(name, inputs[name])[0])),
            )
            + encoder.moments
        )
    cue_tokens = torch.cat(cue_embeddings, 1)
    tokens, mask = encoder({name: inputs[name] for name in CUES})
    assert_close(tokens, compute_attention(encoder.attention, cue_tokens, cue_tokens) + cue_tokens)
    assert mask.all()


def test_compute_cue_features_returns_position_velocity_and_visibility():
    track = torch.tensor([[[0.5, 0.7], [0.52, 0.7], [math.nan, math.nan], [0.0, 0.0]]])
    features, is_visible = compute_cue_features("shuttle", track)
    expected = [[0, 1, 0, 0, 1], [0.1, 1, math.asinh(1), 0, 1], [0, 0, 0, 0, 0], [-2.5, -2.5, 0, 0, 1]]
    assert_close(features[0], torch.tensor(expected))
    assert is_visible.tolist() == [[True, True, False, True]]


def test_shot_encoder_matches_equations_11_and_12(model):
    encoder, inputs = model.encoder, create_random_inputs()
    refined_tokens = encoder.refiner(
        encode_visual_tokens(model, inputs["pixel_values"]), torch.ones(3, 32, dtype=torch.bool)
    )
    cues, _ = encoder.cue_encoder({name: inputs[name] for name in CUES})
    assert_close(
        encoder(**inputs).last_hidden_state,
        refined_tokens + 0.2 * compute_attention(encoder.cue_attention, refined_tokens, cues),
    )


def test_decoder_matches_equation_13():
    model, _ = build_tiny_captioner(use_semantic_feedback=False)
    inputs, tokens, decoder = create_random_inputs(), torch.randint(3, 200, (3, 5)), model.decoder
    memory = model.encoder(**inputs).last_hidden_state
    # BART's position embeddings have an offset of 2.
    x = decoder.embed_tokens.weight[tokens] + decoder.embed_positions.weight[2:7]
    x = apply_layer_norm(decoder.layernorm_embedding, x)
    for layer in decoder.layers:
        x = apply_layer_norm(
            layer.self_attn_layer_norm, x + compute_attention(layer.self_attn, x, x, causal=True)
        )
        x = apply_layer_norm(
            layer.encoder_attn_layer_norm, x + compute_attention(layer.encoder_attn, x, memory)
        )
        x = apply_layer_norm(
            layer.final_layer_norm, x + apply_linear(layer.fc2, apply_linear(layer.fc1, x).relu())
        )
    assert_close(
        model(**inputs, decoder_input_ids=tokens).logits, apply_linear(model.lm_head, x), atol=1e-4, rtol=0
    )


def test_semantic_feedback_every_prefix_matches_equations_14_to_18(model):
    feedback, hidden = model.feedback, torch.randn(2, 5, 32)
    refined_tokens, logits = feedback(hidden)
    assert feedback.beta.item() == pytest.approx(0.1)
    for length in range(1, 6):
        scores = hidden[:, :length].mean(1) @ feedback.classifier.weight.T
        correction = (
            apply_gelu(scores.sigmoid() @ feedback.project_in.weight.T) @ feedback.project_out.weight.T
        )
        assert_close(logits[:, length - 1], scores)
        assert_close(refined_tokens[:, length - 1], hidden[:, length - 1] + 0.1 * correction)


@pytest.mark.parametrize("loss_type", [None, "endpoint_mean"])
def test_forward_with_labels_returns_caption_loss_plus_weighted_semantic_loss(loss_type):
    model, _ = build_tiny_captioner(semantic_loss_type=loss_type)
    labels = torch.tensor([[5, 6, 7, 2], [8, 2, -100, -100]])
    targets = torch.randint(2, (2, len(SEMANTIC_LABELS))).float()
    targets[1, :12] = math.nan
    output = model(**create_random_inputs(2), labels=labels, semantic_labels=targets)
    expected = 0
    for row, (length, first_labeled_index) in enumerate([(4, 0), (2, 12)]):
        expected += functional.cross_entropy(output.logits[row, :length], labels[row, :length]) / 2
        tokens, reduction = ((0, length - 1), "mean") if loss_type else (range(length), "sum")
        for token in tokens:
            probabilities = output.semantic_logits[row, token, first_labeled_index:].sigmoid()
            loss = functional.binary_cross_entropy(
                probabilities, targets[row, first_labeled_index:], reduction=reduction
            )
            expected += 0.03 * loss / len(tokens) / 2
    assert_close(output.loss, expected)
    shifted_labels = torch.tensor([[1, 5, 6, 7], [1, 8, 2, 0]])
    assert_close(output.logits, model(**create_random_inputs(2), decoder_input_ids=shifted_labels).logits)


def test_freeze_lower_blocks_leaves_last_two_blocks_trainable():
    model, _ = build_tiny_captioner(modality_dropout=0)
    model.encoder.backbone.freeze_lower_blocks()
    model.train()(**create_random_inputs(), labels=torch.randint(3, 200, (3, 5))).loss.backward()
    frozen_names = {name for name, parameter in model.named_parameters() if parameter.grad is None}
    backbone_names = {name for name, _ in model.named_parameters() if ".backbone." in name}
    assert frozen_names == {
        name for name in backbone_names if ".layer.1." not in name and ".layer.2." not in name
    }
