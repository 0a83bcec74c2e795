import pytest
import torch
from torch.testing import assert_close

from courtside_core.errors import InputError
from courtside_core.nn.kernels import OneDnnLinear
from modeling_bfmd import BfmdConfig, BfmdForShotCaptioning
from modeling_bfmd.shot_vocabulary import SEMANTIC_LABELS
from tests.utils.tiny_captioner import build_tiny_captioner, create_incomplete_inputs, create_random_inputs

TOKENS = torch.randint(3, 200, (4, 9), generator=torch.Generator().manual_seed(0))
CUES = ("positions", "poses", "shuttle")


@pytest.fixture(scope="module", params=[1.0, 0.25], ids=["paper", "fast"])
def model(request):
    # With feedback_init=10, feedback determines the tokens, so an error in its cache changes the output.
    model, _ = build_tiny_captioner(keep_ratio=request.param, feedback_init=10.0)
    return model.requires_grad_(False)


def compute_logits(model, inputs, tokens=TOKENS):
    return model(**inputs, decoder_input_ids=tokens).logits


@pytest.mark.parametrize("beams", [1, 3])
@pytest.mark.parametrize("cache", ["dynamic", "static"])
def test_generate_with_cache_matches_uncached(model, beams, cache):
    options = {"num_beams": beams, "return_dict_in_generate": True, "output_logits": True}
    cached_output = model.generate(**create_incomplete_inputs(), cache_implementation=cache, **options)
    uncached_output = model.generate(**create_incomplete_inputs(), use_cache=False, **options)
    assert cached_output.sequences.tolist() == uncached_output.sequences.tolist()
    assert_close(torch.stack(cached_output.logits), torch.stack(uncached_output.logits), atol=1e-3, rtol=0)
    assert len({tuple(row) for row in cached_output.sequences.tolist()}) > 1


def test_forward_later_tokens_do_not_change_earlier_logits(model):
    changed_tokens = TOKENS.clone()
    changed_tokens[:, 5:] += 1
    original_logits, changed_logits = (
        compute_logits(model, create_incomplete_inputs()),
        compute_logits(model, create_incomplete_inputs(), changed_tokens),
    )
    assert torch.equal(original_logits[:, :5], changed_logits[:, :5])
    assert not torch.allclose(original_logits[:, 5], changed_logits[:, 5])


@pytest.mark.parametrize("beams", [1, 3])
def test_generate_batch_matches_single_samples(model, beams):
    inputs = create_incomplete_inputs()
    batch_logits, sequences = compute_logits(model, inputs), model.generate(**inputs, num_beams=beams)
    for row in range(4):
        single_inputs = {name: values[row : row + 1] for name, values in inputs.items()}
        assert_close(
            compute_logits(model, single_inputs, TOKENS[row : row + 1])[0],
            batch_logits[row],
            atol=1e-3,
            rtol=0,
        )
        single_sequence = model.generate(**single_inputs, num_beams=beams)[0].tolist()
        assert sequences[row, : len(single_sequence)].tolist() == single_sequence


def test_forward_masked_input_matches_absent_input(model):
    inputs = create_incomplete_inputs()
    batch_logits = compute_logits(model, inputs)
    cues_only = {name: inputs[name][1:2] for name in CUES}
    assert_close(compute_logits(model, cues_only, TOKENS[1:2])[0], batch_logits[1], atol=1e-3, rtol=0)
    rgb_only = {"pixel_values": inputs["pixel_values"][2:3]}
    assert_close(compute_logits(model, rgb_only, TOKENS[2:3])[0], batch_logits[2], atol=1e-3, rtol=0)
    assert model.generate(**cues_only)[0].tolist() == model.generate(**inputs)[1].tolist()


def test_forward_masked_frames_do_not_affect_logits(model):
    inputs, corrupted_inputs = create_incomplete_inputs(), create_incomplete_inputs()
    corrupted_inputs["pixel_values"][~corrupted_inputs["frame_mask"]] = torch.nan
    assert torch.equal(compute_logits(model, inputs), compute_logits(model, corrupted_inputs))


@pytest.mark.parametrize("name", ["pixel_values", *CUES])
def test_forward_each_input_affects_logits(model, name):
    changed_inputs = create_random_inputs(4) | {name: create_random_inputs(4, seed=2)[name]}
    assert not torch.allclose(
        compute_logits(model, create_random_inputs(4)), compute_logits(model, changed_inputs), atol=1e-3
    )


def test_forward_frozen_tokens_match_pixel_values(model):
    inputs = create_incomplete_inputs()
    tokens, mask = model.encoder.backbone.encode_frozen(inputs.pop("pixel_values"), inputs.pop("frame_mask"))
    assert_close(
        compute_logits(model, inputs | {"frozen_tokens": tokens, "token_mask": mask}),
        compute_logits(model, create_incomplete_inputs()),
    )


def test_generate_sample_without_input_raises(model):
    inputs = create_incomplete_inputs()
    inputs["frame_mask"][2] = False
    with pytest.raises(InputError, match="Sample 2 of the batch has none"):
        model.generate(**inputs)


def test_generate_wrong_shape_raises(model):
    with pytest.raises(InputError, match=r"expected \(batch, 4, 3, 32, 32\)"):
        model.generate(pixel_values=torch.zeros(1, 4, 32, 32, 3))
    with pytest.raises(InputError, match=r"shuttle has shape \(1, 5, 2\)"):
        model.generate(shuttle=torch.zeros(1, 5, 2))


def test_modality_dropout_keeps_one_input_per_sample():
    model, _ = build_tiny_captioner(modality_dropout=0.5)
    mask = model.train().encoder(**create_random_inputs(200)).attention_mask
    assert mask.any(1).all()
    assert 0.35 < mask[:, :32].any(1).float().mean() < 0.7
    model(**create_incomplete_inputs(), labels=TOKENS).loss.backward()
    assert all(p.grad.isfinite().all() for p in model.parameters() if p.grad is not None)


def test_forward_eager_attention_matches_default_sdpa(model):
    assert model.decoder.config._attn_implementation == "sdpa"
    eager_model = BfmdForShotCaptioning(
        BfmdConfig.from_dict(model.config.to_dict(), attn_implementation="eager")
    )
    eager_model.load_state_dict(model.state_dict())
    for module in (eager_model.decoder, eager_model.encoder.backbone.layer[0].attention.attention):
        assert module.config._attn_implementation == "eager"
    assert_close(
        compute_logits(eager_model.eval(), create_incomplete_inputs()),
        compute_logits(model, create_incomplete_inputs()),
        atol=1e-3,
        rtol=0,
    )


def test_forward_bfloat16_weights_accept_float32_inputs():
    model, _ = build_tiny_captioner()
    expected = compute_logits(model, create_incomplete_inputs())
    assert (
        compute_logits(model.bfloat16(), create_incomplete_inputs()).float() - expected
    ).abs().mean() < 0.05


def test_onednn_linear_noncontiguous_input_matches_matmul():
    layer, inputs = OneDnnLinear(300, 400), torch.randn(5, 3, 600).transpose(0, 1)[..., ::2]
    with torch.no_grad():
        assert_close(layer(inputs), inputs @ layer.weight.T + layer.bias)


@pytest.mark.slow
def test_paper_preset_full_size_trains_and_generates():
    torch.manual_seed(0)
    model = BfmdForShotCaptioning(BfmdConfig.from_preset("paper", modality_dropout=0))
    model.encoder.backbone.freeze_lower_blocks()
    inputs = {
        "pixel_values": torch.randn(1, 16, 3, 224, 224),
        "positions": torch.rand(1, 16, 2, 2),
        "poses": torch.rand(1, 16, 2, 17, 3),
        "shuttle": torch.rand(1, 16, 2),
    }
    labels, semantic_labels = torch.tensor([[2000, 2001, 2002, 102]]), torch.zeros(1, len(SEMANTIC_LABELS))
    optimizer = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], 1e-4)
    losses = []
    for _ in range(3):
        loss = model(**inputs, labels=labels, semantic_labels=semantic_labels).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    assert losses[2] < losses[0] - 1
    assert model.eval().encoder(**inputs).last_hidden_state.shape == (1, 1568, 768)
    cached_output, uncached_output = (
        model.generate(**inputs, max_new_tokens=4, use_cache=flag) for flag in (True, False)
    )
    assert cached_output.tolist() == uncached_output.tolist()
    assert set(cached_output[0, 1:].tolist()) <= set(labels[0].tolist())
