"""Tiny random captioners, backbone checkpoints and inputs."""

import json

import torch

from modeling_bfmd import learn_tokenizer, new_captioner

CAPTIONS = [
    "[PLAYER] smashes steeply from the back court.",
    "[PLAYER] plays a tight net shot, cross-court.",
    "Under pressure, [PLAYER] lifts high to the opponent's backcourt.",
]
VISION_CONFIG = {
    "image_size": 32,
    "patch_size": 8,
    "num_frames": 4,
    "hidden_size": 32,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "intermediate_size": 48,
}
# Large initial weights make the generated tokens depend on the inputs, as a trained model's do.
TEXT_CONFIG = {
    "decoder_layers": 2,
    "decoder_attention_heads": 4,
    "decoder_ffn_dim": 48,
    "max_position_embeddings": 24,
    "init_std": 0.3,
}


def build_tiny_captioner(seed=0, **config):
    torch.manual_seed(seed)
    settings = {
        "vision_config": VISION_CONFIG,
        "text_config": TEXT_CONFIG,
        "fusion_heads": 4,
        "cue_frames": 6,
    } | config
    model, processor = new_captioner(backbone=None, tokenizer=learn_tokenizer(CAPTIONS), config=settings)
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            if name.endswith("bias"):
                parameter.normal_(std=0.1)
    return model.eval(), processor


def create_random_inputs(batch=3, seed=1):
    generator = torch.Generator().manual_seed(seed)
    return {
        "pixel_values": torch.randn(batch, 4, 3, 32, 32, generator=generator),
        "positions": torch.rand(batch, 6, 2, 2, generator=generator),
        "poses": torch.rand(batch, 6, 2, 17, 3, generator=generator),
        "shuttle": torch.rand(batch, 6, 2, generator=generator),
    }


def create_incomplete_inputs():
    """Return a batch of four samples: complete, cues only, RGB only, and partly missing frames and points."""
    inputs = create_random_inputs(4)
    inputs["frame_mask"] = torch.tensor([[1, 1, 1, 1], [0, 0, 0, 0], [1, 1, 1, 1], [0, 0, 1, 0]]).bool()
    for name in ("positions", "poses", "shuttle"):
        inputs[name][2] = torch.nan
    inputs["shuttle"][3, 2:4] = torch.nan
    inputs["poses"][3, :, 0] = torch.nan
    return inputs


def save_backbone_checkpoint(model, directory):
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.normal_(std=0.2)
    model.save_pretrained(directory)
    (directory / "preprocessor_config.json").write_text(
        json.dumps({"image_mean": [0.1] * 3, "image_std": [0.3] * 3})
    )
    return model.eval()
