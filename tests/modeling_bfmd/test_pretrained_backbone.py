import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from torch.testing import assert_close

from courtside_core.errors import ModelError
from modeling_bfmd import learn_tokenizer, new_captioner
from tests.utils.tiny_captioner import (
    CAPTIONS,
    TEXT_CONFIG,
    VISION_CONFIG,
    create_random_inputs,
    save_backbone_checkpoint,
)

IMAGE_CONFIG = {name: value for name, value in VISION_CONFIG.items() if name != "num_frames"}


def build_captioner(backbone, **vision_config):
    config = {"text_config": TEXT_CONFIG, "fusion_heads": 4, "vision_config": vision_config}
    return new_captioner(backbone=str(backbone), tokenizer=learn_tokenizer(CAPTIONS), config=config)


def encode_clips(model, pixels):
    return model.eval().encoder.backbone(*model.encoder.backbone.encode_frozen(pixels))


@pytest.mark.parametrize("head", ["VideoMAEForPreTraining", "VideoMAEForVideoClassification"])
def test_load_backbone_videomae_with_legacy_bias_names_matches_reference(tmp_path, head):
    config = transformers.VideoMAEConfig(**VISION_CONFIG, use_mean_pooling=head != "VideoMAEForPreTraining")
    reference = save_backbone_checkpoint(getattr(transformers, head)(config), tmp_path)
    legacy_weights = {
        name.replace("query.bias", "q_bias").replace("value.bias", "v_bias"): weight
        for name, weight in reference.state_dict().items()
    }
    save_file(legacy_weights, tmp_path / "model.safetensors")
    model, processor = build_captioner(tmp_path)
    pixels = create_random_inputs()["pixel_values"]
    assert_close(encode_clips(model, pixels), reference.videomae(pixels).last_hidden_state)
    assert (processor.image_mean, processor.image_size, processor.num_frames) == ([0.1] * 3, [32, 32], 4)


def test_load_backbone_missing_weight_raises(tmp_path):
    save_backbone_checkpoint(
        transformers.VideoMAEModel(transformers.VideoMAEConfig(**VISION_CONFIG)), tmp_path
    )
    weights = load_file(tmp_path / "model.safetensors")
    del weights["encoder.layer.1.output.dense.bias"]
    save_file(weights, tmp_path / "model.safetensors")
    with pytest.raises(ModelError, match="lacks 1 of"):
        build_captioner(tmp_path)


def encode_without_class_token(reference, image):
    tokens = reference.embeddings(image)[:, 1:]
    for block in reference.layers if hasattr(reference, "layers") else reference.encoder.layer:
        tokens = block(tokens)
    return reference.layernorm(tokens)


@pytest.mark.parametrize("architecture", ["ViT", "Dinov2"])
def test_load_backbone_inflated_model_on_static_clip_matches_image_model(tmp_path, architecture):
    reference = save_backbone_checkpoint(
        getattr(transformers, f"{architecture}Model")(
            getattr(transformers, f"{architecture}Config")(**IMAGE_CONFIG)
        ),
        tmp_path,
    )
    model, _ = build_captioner(tmp_path, image_size=32, num_frames=2)
    image = torch.randn(2, 3, 32, 32)
    static_clip = image[:, None].repeat(1, 2, 1, 1, 1)
    assert_close(
        encode_clips(model, static_clip), encode_without_class_token(reference, image), atol=1e-4, rtol=0
    )

    longer_model, _ = build_captioner(tmp_path, image_size=32, num_frames=4)
    assert not torch.allclose(
        *encode_clips(longer_model, static_clip.repeat(1, 2, 1, 1, 1)).chunk(2, dim=1), atol=1e-3
    )


def test_load_backbone_unsupported_model_type_raises(tmp_path):
    transformers.BertConfig().save_pretrained(tmp_path)
    with pytest.raises(ModelError, match="is a bert model; expected VideoMAE"):
        build_captioner(tmp_path)


@pytest.mark.slow
def test_load_backbone_published_dinov2_matches_reference():
    model, processor = build_captioner("facebook/dinov2-small", num_frames=2)
    image = torch.randn(1, 3, 224, 224)
    expected = encode_without_class_token(
        transformers.AutoModel.from_pretrained("facebook/dinov2-small"), image
    )
    assert_close(encode_clips(model, image[:, None].repeat(1, 2, 1, 1, 1)), expected, atol=2e-3, rtol=0)
    assert processor.image_mean == [0.485, 0.456, 0.406]
