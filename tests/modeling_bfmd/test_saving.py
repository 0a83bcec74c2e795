import json
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModel, AutoProcessor

from courtside_core.errors import FormatVersionError, InputError, ModelError, OutputError
from modeling_bfmd import BfmdConfig, BfmdForShotCaptioning, BfmdProcessor
from tests.utils.tiny_captioner import CAPTIONS, build_tiny_captioner, create_incomplete_inputs

WITHOUT_COURTSIDE = """
import json, sys
for package in ("courtside", "courtside_core", "dataset_scripts", "modeling_bfmd"):
    sys.modules[package] = None
from transformers import AutoModel, AutoProcessor

directory, video, copy = sys.argv[1:]
model = AutoModel.from_pretrained(directory, trust_remote_code=True)
processor = AutoProcessor.from_pretrained(directory, trust_remote_code=True)
print(json.dumps(processor.batch_decode(model.generate(**processor(video, hits=[5, 20])))))
model.save_pretrained(copy)
processor.save_pretrained(copy)
"""


@pytest.fixture
def saved_captioner(tmp_path):
    model, processor = build_tiny_captioner(keep_ratio=0.5)
    processor.window_s = [-0.2, 0.3]
    model.save_pretrained(tmp_path / "model")
    processor.save_pretrained(tmp_path / "model")
    return model, processor, tmp_path / "model"


def test_auto_classes_load_saved_model_with_equal_logits(saved_captioner):
    model, processor, directory = saved_captioner
    loaded_model, loaded_processor = (
        AutoModel.from_pretrained(directory),
        AutoProcessor.from_pretrained(directory),
    )
    assert type(AutoConfig.from_pretrained(directory)) is BfmdConfig
    assert (type(loaded_model), type(loaded_processor)) == (BfmdForShotCaptioning, BfmdProcessor)
    assert loaded_processor.to_dict().items() <= processor.to_dict().items()
    labels = loaded_processor(text=[*CAPTIONS, "Clear."])["labels"]
    assert torch.equal(labels, processor(text=[*CAPTIONS, "Clear."])["labels"])
    assert torch.equal(
        loaded_model(**create_incomplete_inputs(), labels=labels).logits,
        model(**create_incomplete_inputs(), labels=labels).logits,
    )
    assert torch.equal(
        loaded_model.generate(**create_incomplete_inputs()), model.generate(**create_incomplete_inputs())
    )
    assert load_file(directory / "model.safetensors").keys() == model.state_dict().keys()


@pytest.mark.slow
def test_from_pretrained_without_courtside_generates_same_captions(
    saved_captioner, noise_video, tmp_path, monkeypatch
):
    model, processor, directory = saved_captioner
    monkeypatch.setenv("HF_MODULES_CACHE", str(tmp_path / "modules"))
    command = [sys.executable, "-c", WITHOUT_COURTSIDE, directory, noise_video, tmp_path / "copy"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert process.returncode == 0, process.stderr
    assert json.loads(process.stdout) == processor.batch_decode(
        model.generate(**processor(noise_video, hits=[5, 20]))
    )
    for module_path in directory.glob("*.py"):
        assert (tmp_path / "copy" / module_path.name).read_text() == module_path.read_text()


def test_save_pretrained_existing_user_code_raises(saved_captioner, tmp_path):
    saved_captioner[1].save_pretrained(saved_captioner[2])
    (tmp_path / "processing_bfmd.py").write_text("mine = 1")
    with pytest.raises(OutputError, match=r"would overwrite .*processing_bfmd\.py"):
        saved_captioner[1].save_pretrained(tmp_path)
    assert [path.read_text() for path in tmp_path.glob("*.py")] == ["mine = 1"]


def test_from_pretrained_missing_weight_raises(saved_captioner):
    weights = load_file(saved_captioner[2] / "model.safetensors")
    del weights["feedback.beta"]
    save_file(weights, saved_captioner[2] / "model.safetensors")
    with pytest.raises(ModelError, match=r"lacks 1 of the model's weights, such as feedback\.beta"):
        AutoModel.from_pretrained(saved_captioner[2])


def test_from_pretrained_newer_format_version_raises(saved_captioner):
    path = saved_captioner[2] / "config.json"
    settings = json.loads(path.read_text())
    assert settings["format_version"] == 1
    path.write_text(json.dumps(settings | {"format_version": 2}))
    with pytest.raises(FormatVersionError, match="Upgrade Courtside"):
        AutoModel.from_pretrained(saved_captioner[2])


def test_from_preset_returns_paper_dimensions():
    paper_config, fast_config = BfmdConfig.from_preset("paper"), BfmdConfig.from_preset("fast")
    vision_config, text_config = paper_config.vision_config, paper_config.text_config
    assert (
        vision_config.num_frames,
        vision_config.image_size,
        vision_config.hidden_size,
        paper_config.trainable_blocks,
    ) == (
        16,
        224,
        768,
        2,
    )
    assert (
        text_config.decoder_layers,
        text_config.decoder_attention_heads,
        text_config.max_position_embeddings,
    ) == (6, 8, 120)
    assert fast_config.to_dict() == paper_config.to_dict() | {"keep_ratio": 0.25}


@pytest.mark.parametrize(
    "override",
    [{"inputs": ["audio"]}, {"inputs": []}, {"keep_ratio": 0}, {"trainable_blocks": 13}, {"fusion_heads": 7}],
)
def test_config_invalid_field_raises_with_field_name(override):
    with pytest.raises(InputError, match=f"setting {next(iter(override))} is .*; expected"):
        BfmdConfig(**override)
