"""The adapter that a LoRA run saves next to its merged model, for each model type."""

import json
import shutil

import numpy as np
import pytest
import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState
from peft import AutoPeftModelForCausalLM, PeftModel
from safetensors.torch import load_file
from torch.testing import assert_close
from transformers import AutoModel, AutoModelForCausalLM, LlamaConfig, pipeline

from courtside.captioning import load_captioner
from courtside.training import load_recipe
from courtside.training.expansion import ExpanderWithLoss
from courtside.training.loop import TrainingLoop
from courtside.training.run_directory import RunDirectory
from courtside.training.task import Task
from courtside_core.errors import FormatVersionError, ModelError
from modeling_bfmd import learn_tokenizer
from modeling_nbastream.generation.sentence_generator import SentenceGenerator
from modeling_nbastream.generator import EXPANDER_VERSION_KEY, load_language_model
from modeling_nbastream.layers.visual_generator import VisualGenerator
from modeling_nbastream.text.parser import parse_commentary
from tests.utils.tiny_captioner import CAPTIONS, build_tiny_captioner, create_random_inputs
from tests.utils.tiny_commentator import TINY_LAYER_SIZES, build_tiny_nbastream_config

SENTENCE = "A. Alder makes a dunk two-pointer."


def train_adapter(directory, model, batch, pretrained_modules, processor=None):
    recipe = load_recipe("nba-expander", ["epochs=2", "warmup_steps=0", "learning_rate=0.01", "lora.rank=2"])
    task = Task(model, [0], [0], lambda *_: batch, "data", processor, pretrained_modules)
    run = RunDirectory(directory, recipe)
    run.write_record()
    TrainingLoop(task, recipe, run, Accelerator(cpu=True)).fit()
    AcceleratorState._reset_state()
    return directory


def train_captioner_adapter(directory, model, processor, pretrained_modules):
    batch = create_random_inputs() | {"labels": processor(text=CAPTIONS)["labels"]}
    return train_adapter(directory, model, batch, pretrained_modules, processor)


def assert_equal_weights(model, expected_model, *, initial_weights):
    assert_close(model.state_dict(), expected_model.state_dict())
    assert any(
        not torch.allclose(weight, model.state_dict()[name]) for name, weight in initial_weights.items()
    )


def get_base_model_path(run):
    return json.loads((run / "adapter" / "adapter_config.json").read_text())["base_model_name_or_path"]


@pytest.fixture(scope="module")
def tuned_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tuned")
    for component in build_tiny_captioner():
        component.save_pretrained(directory / "base")
    return train_captioner_adapter(directory / "run", *load_captioner(directory / "base"), [""])


@pytest.fixture
def chat_model(tmp_path):
    tokenizer = learn_tokenizer([SENTENCE, "shot"])
    config = LlamaConfig(vocab_size=len(tokenizer), intermediate_size=16, **TINY_LAYER_SIZES)
    AutoModelForCausalLM.from_config(config).save_pretrained(tmp_path / "chat")
    tokenizer.save_pretrained(tmp_path / "chat")
    return tmp_path / "chat"


def test_adapter_of_fine_tuned_captioner_merges_to_saved_model(tuned_run):
    assert (get_base_model_path(tuned_run), (tuned_run / "base").exists()) == (
        str(tuned_run.parent / "base"),
        False,
    )
    merged_model, base_weights = (
        AutoModel.from_pretrained(tuned_run),
        load_file(tuned_run.parent / "base" / "model.safetensors"),
    )
    adapted_model = PeftModel.from_pretrained(
        AutoModel.from_pretrained(get_base_model_path(tuned_run)), tuned_run / "adapter"
    )
    assert_equal_weights(adapted_model.merge_and_unload(), merged_model, initial_weights=base_weights)
    assert_equal_weights(load_captioner(tuned_run / "adapter")[0], merged_model, initial_weights=base_weights)


def test_pipeline_with_adapter_matches_merged_model(tuned_run):
    clip = np.random.default_rng(0).integers(256, size=(4, 32, 32, 3), dtype=np.uint8)
    adapted_model, merged_model, base = (
        pipeline("shot-captioning", model=directory)(clip)
        for directory in (tuned_run / "adapter", tuned_run, get_base_model_path(tuned_run))
    )
    assert adapted_model == merged_model != base


def test_adapter_of_new_captioner_saves_base_model(tmp_path):
    run = train_captioner_adapter(tmp_path / "run", *build_tiny_captioner(), ["encoder.backbone."])
    assert get_base_model_path(run) == str(run / "base")
    adapted_model = PeftModel.from_pretrained(AutoModel.from_pretrained(run / "base"), run / "adapter")
    base_weights = load_file(run / "base" / "model.safetensors")
    assert_equal_weights(
        adapted_model.merge_and_unload(), AutoModel.from_pretrained(run), initial_weights=base_weights
    )


def test_adapter_of_expander_loads_as_causal_lm(chat_model, tmp_path):
    model, tokenizer = load_language_model(chat_model)
    setattr(model.config, EXPANDER_VERSION_KEY, 1)
    batch = SentenceGenerator(tokenizer=tokenizer).build_training_batch(
        [parse_commentary(SENTENCE)], [SENTENCE]
    )
    run = train_adapter(tmp_path / "run", ExpanderWithLoss(model), batch, ["language_model."], tokenizer)
    merged_model, base_weights = (
        AutoModelForCausalLM.from_pretrained(run),
        load_file(chat_model / "model.safetensors"),
    )
    peft_merged_model = AutoPeftModelForCausalLM.from_pretrained(run / "adapter").merge_and_unload()
    assert_equal_weights(peft_merged_model, merged_model, initial_weights=base_weights)
    loaded_model, _ = load_language_model(run / "adapter")
    assert_equal_weights(loaded_model, merged_model, initial_weights=base_weights)
    assert getattr(loaded_model.config, EXPANDER_VERSION_KEY) == 1


def test_adapter_of_visual_generator_merges_to_language_model(chat_model, tmp_path):
    language_model, tokenizer = load_language_model(chat_model)
    generator = VisualGenerator(build_tiny_nbastream_config(text_config=language_model.config))
    generator.language_model = language_model
    batch = SentenceGenerator(tokenizer=tokenizer).build_training_batch(
        [parse_commentary(SENTENCE)], [SENTENCE], 3
    )
    run = train_adapter(
        tmp_path / "run", generator, batch | {"visual_tokens": torch.ones(1, 3, 16)}, ["language_model."]
    )
    adapted_model = PeftModel.from_pretrained(
        AutoModelForCausalLM.from_pretrained(get_base_model_path(run)), run / "adapter"
    )
    merged_model = VisualGenerator.from_pretrained(run).language_model
    assert_equal_weights(
        adapted_model.merge_and_unload(),
        merged_model,
        initial_weights=load_file(chat_model / "model.safetensors"),
    )


def test_load_captioner_invalid_adapter_raises(tuned_run, tmp_path):
    adapter = shutil.copytree(tuned_run / "adapter", tmp_path / "adapter")
    (adapter / "courtside_adapter.json").write_text('{"format_version": 2}')
    with pytest.raises(FormatVersionError, match="Upgrade Courtside"):
        load_captioner(adapter)
    torch.save(load_file(adapter / "adapter_model.safetensors"), adapter / "adapter_model.bin")
    (adapter / "adapter_model.safetensors").unlink()
    with pytest.raises(ModelError, match=r"adapter_model\.safetensors"):
        load_captioner(adapter)
    config = adapter / "adapter_config.json"
    config.write_text(
        json.dumps(json.loads(config.read_text()) | {"base_model_name_or_path": str(tmp_path / "gone")})
    )
    with pytest.raises(ModelError, match="gone, which is not there"):
        load_captioner(adapter)
