from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from courtside.training import list_recipe_names, load_recipe
from courtside.training.loop import compute_learning_rate
from courtside_core.errors import InputError
from modeling_bfmd import BfmdConfig


def test_load_recipe_paper_has_published_hyperparameters():
    recipe = load_recipe("bfmd-paper")
    assert (recipe.learning_rate, recipe.batch_size, recipe.epochs) == (1e-4, 16, 30)
    assert recipe.model["backbone"] == "MCG-NJU/videomae-base"
    assert recipe.data["discipline"] == "singles"


def test_ablation_recipes_cover_all_table_rows():
    rows = set()
    for name in (name for name in list_recipe_names() if "ablation" in name):
        config = BfmdConfig(**load_recipe(name).model.get("config", {}))
        rows.add((config.use_token_refiner, config.use_semantic_feedback, *config.inputs))
    all_inputs = ("rgb", "positions", "poses", "shuttle")
    components = {(refiner, feedback, *all_inputs) for refiner in (True, False) for feedback in (True, False)}
    inputs = {(True, True, "rgb", *cue) for cue in ([], ["positions"], ["poses"], ["shuttle"])}
    assert rows == components | inputs


def test_load_recipe_with_extends_applies_overrides_last(tmp_path):
    path = tmp_path / "custom.yaml"
    path.write_bytes(
        b"\xef\xbb\xbfextends: bfmd-fast\r\nepochs: 3\r\nlearning_rate: 2e-4\r\nmixed_precision: no\r\n"
    )
    recipe = load_recipe(path, ["epochs=4", "model.config.inputs=[rgb]", "lora.rank=8"])
    assert (recipe.epochs, recipe.learning_rate, recipe.lora.rank, recipe.mixed_precision) == (
        4,
        2e-4,
        8,
        False,
    )
    assert (recipe.model["preset"], recipe.model["config"]) == ("fast", {"inputs": ["rgb"]})


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("bfmd-tny", "seed=1", "Did you mean bfmd-tiny"),
        ("bfmd-tiny", "epoch=3", "unknown key, epoch. Did you mean epochs"),
        ("bfmd-tiny", "lora.rnk=3", "unknown key, lora.rnk. Did you mean rank"),
        ("bfmd-tiny", "lr=1e-3", "Did you mean learning_rate"),
        ("bfmd-tiny", "rank=8", "Did you mean lora.rank"),
        ("bfmd-tiny", "backbone=x", "Did you mean model.backbone"),
        ("bfmd-tiny", "model.backbone=", "model.backbone has no value"),
        ("bfmd-tiny", "learning_rate=inf", "expected a finite number"),
        ("bfmd-tiny", "epochs=0", "epochs is 0"),
        ("bfmd-tiny", "schedule=linear", "schedule is 'linear'"),
        ("bfmd-tiny", "epochs", "expected KEY=VALUE"),
        ("bfmd-tiny", "epochs=[", "not valid YAML"),
    ],
)
def test_load_recipe_with_invalid_override_raises(name, change, message):
    with pytest.raises(InputError, match=message):
        load_recipe(name, [change])


BASELINE_RECIPE = "extends: bfmd-fast\nlearning_rate: 0.001\nschedule: cosine\nseed: 10\nlora:\n  rank: 8\n"


@pytest.mark.parametrize(
    "content",
    [
        BASELINE_RECIPE.upper().encode(),
        BASELINE_RECIPE.replace("\n", "\r\n").encode("utf-16"),
        BASELINE_RECIPE.replace("learning_rate", "Learning Rate").encode(),
        BASELINE_RECIPE.replace("learning_rate", "learning-rate").encode(),
        BASELINE_RECIPE.replace("0.001", "0,001").encode(),
        BASELINE_RECIPE.replace("0.001", "1E-3").encode(),
        BASELINE_RECIPE.replace("seed: 10", "seed: 010\nmax_grad_norm: None").encode(),
        BASELINE_RECIPE.replace("lora:\n  rank", "lora.rank").encode(),
        BASELINE_RECIPE.replace("seed: 10", "<<: {seed: 10, schedule: constant}").encode(),
    ],
)
def test_load_recipe_with_equivalent_formatting_returns_same_recipe(tmp_path, content):
    (tmp_path / "custom.yaml").write_bytes(content)
    changes = ["learning_rate=0.001", "schedule=cosine", "seed=10", "lora.rank=8"]
    assert load_recipe(tmp_path / "custom.yaml") == load_recipe("bfmd-fast", changes)


def test_load_recipe_converts_nested_numbers_and_keeps_match_names():
    changes = [
        "model.config={a: 1e-5, b: [2e3, '1e3']}",
        "data.repeats={007: 2, An_Se: 3}",
        "model.ball=None",
    ]
    recipe = load_recipe("hit-spotter", changes)
    assert recipe.model == {"config": {"a": 0.00001, "b": [2000, "1e3"]}, "ball": "none"}
    assert recipe.data["repeats"] == {"00": 4, "Rendered": 3, "007": 2, "An_Se": 3}


ALIASES = "\n".join(f"k{n}: &a{n} [{', '.join([f'*a{n - 1}' if n else '1'] * 9)}]" for n in range(12))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("epochs: 3\nseed: 1\nEpochs: 4", "line 3: epochs is already set in line 1"),
        ("epochs: 3\nepochs: 4", "line 2 is repeated"),
        ("lora: {rank: 2}\nlora.rank: 4", "line 2: lora.rank is already set in line 1"),
        ("warmup_steps: 1,000", "line 1: warmup_steps is 1,000, which may mean 1000 or 1.000"),
        ("model:\n  backbone:", "line 2: backbone has no value"),
        ("extend: bfmd-fast", "Did you mean extends"),
        ("epochs:3", "contains no settings"),
        ("seed: 2024-13-45", "seed is '2024-13-45'"),
        ("model: &self {a: *self}", "the limit"),
        pytest.param(ALIASES, "values, the limit", id="aliases"),
        pytest.param("a: " + "[" * 20 + "]" * 20, "more than 16 deep", id="deep"),
        pytest.param("- " * 5000, "deep|recursion", id="deeper"),
        pytest.param("#" * 200_000, "larger than 100 kB", id="large"),
    ],
)
def test_load_recipe_with_invalid_file_raises(tmp_path, text, message):
    (tmp_path / "custom.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_recipe(tmp_path / "custom.yaml")


YAML_FRAGMENTS = [
    *"[]{}:,-?&*!|>'\"#.=\n\t\0 ",
    "<<",
    ": ",
    "epochs",
    "lora",
    "model",
    "extends",
    "1",
    "e9",
    "!!int ",
]


@given(st.lists(st.sampled_from(YAML_FRAGMENTS)).map("".join))
def test_load_recipe_with_arbitrary_text_raises_only_input_error(tmp_path_factory, text):
    (path := tmp_path_factory.getbasetemp() / "any.yaml").write_text(text)
    for name, changes in ((path, []), ("bfmd-tiny", [f"model={text}"]), ("bfmd-tiny", [f"{text}=1"])):
        with suppress(InputError):
            assert load_recipe(name, changes).epochs >= 1


def test_load_recipe_extending_itself_raises(tmp_path):
    (tmp_path / "loop.yaml").write_text("extends: loop.yaml")
    with pytest.raises(InputError, match="extends itself"):
        load_recipe(tmp_path / "loop.yaml")


def test_compute_learning_rate_follows_warmup_then_cosine():
    recipe = load_recipe("bfmd-paper", ["learning_rate=1", "warmup_steps=2", "schedule=cosine"])
    assert [compute_learning_rate(recipe, step, 5) for step in range(5)] == pytest.approx(
        [0.5, 1, 1, 0.75, 0.25]
    )
