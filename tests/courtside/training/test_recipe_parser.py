"""Tests of parsing each recipe value as the declared type of its setting."""

import msgspec
import pytest

from courtside.training import Recipe, expansion, load_recipe
from courtside.training.commentary import plan
from courtside.training.hit_spotting import task as hit_spotting
from courtside.training.recipe_parser import STRING_SETTINGS
from courtside.training.shot_captioning import task as shot_captioning
from courtside.training.tracking import task as tracking
from courtside_core.errors import InputError

PLAIN_SCALARS = [
    "007",
    "1e3",
    "no",
    "On",
    "1_000",
    "12:30",
    "2024-01-01",
    "1.50",
    "1,000",
    "0x1F",
    "inf",
    "+5",
]


@pytest.mark.parametrize("text", PLAIN_SCALARS)
def test_load_recipe_string_setting_preserves_text(tmp_path, text):
    path = tmp_path / "recipe.yaml"
    path.write_text(f"data:\n  videos: {text}\n  pose_phrases:\n  - {text}\nmodel.init_from: {text}\n")
    changes = [f"data.videos={text}", f"data.pose_phrases=\n- {text}", f"Model.initFrom={text}"]
    for recipe in (load_recipe(path), load_recipe("bfmd-paper", changes)):
        assert (recipe.data["videos"], recipe.data["pose_phrases"]) == (text, [text])
        assert recipe.model["init_from"] == text


@pytest.mark.parametrize(
    "text", ["court #2", "[2024] finals", "day: one", "*new", "{a}", "'24 finals", "a=b"]
)
def test_load_recipe_string_change_with_yaml_syntax_is_literal(text):
    assert load_recipe("bfmd-paper", [f"data.videos={text}"]).data["videos"] == text


@pytest.mark.parametrize(
    ("text", "expected"), [("null", None), ("None", None), ("'null'", "null"), ('"7"', "7")]
)
def test_load_recipe_string_change_accepts_null_and_quotes(text, expected):
    assert load_recipe("bfmd-paper", [f"data.videos={text}"]).data["videos"] == expected


def test_load_recipe_other_settings_are_converted():
    changes = [
        "epochs=1e3",
        "seed=007",
        "warmup_steps=1_000",
        "data.cache_features=no",
        "stages.ball={epochs: 2}",
    ]
    recipe = load_recipe("bfmd-paper", changes)
    assert (recipe.epochs, recipe.seed, recipe.warmup_steps) == (1000, 7, 1000)
    assert (recipe.data["cache_features"], recipe.stages) == (False, {"ball": {"epochs": 2}})


@pytest.mark.parametrize("text", ["12:30", "2024-01-01", "no", "1.5"])
def test_load_recipe_integer_setting_with_other_value_raises(text):
    with pytest.raises(InputError, match="seed is"):
        load_recipe("bfmd-paper", [f"seed={text}"])


def test_load_recipe_loss_keywords_ignore_case():
    changes = ["model.config.semantic_loss_type=SUM", "model.config.class_balance_beta=Auto"]
    config = load_recipe("bfmd-paper", changes).model["config"]
    assert (config["semantic_loss_type"], config["class_balance_beta"]) == ("sum", "auto")


def test_load_recipe_extends_numeric_filename_loads_base(tmp_path):
    (tmp_path / "007").write_text("epochs: 4")
    (tmp_path / "recipe.yaml").write_text("extends: 007")
    assert load_recipe(tmp_path / "recipe.yaml").epochs == 4


def test_string_settings_equal_declared_string_fields():
    classes_by_prefix = {
        "": [Recipe],
        "model.": [
            plan.CommentaryModelSettings,
            expansion.ExpansionModelSettings,
            hit_spotting.HitSpottingModelSettings,
            shot_captioning.CaptioningModelSettings,
            tracking.TrackingModelSettings,
        ],
        "data.": [
            plan.CommentaryDataSettings,
            expansion.ExpansionDataSettings,
            hit_spotting.HitSpottingDataSettings,
            shot_captioning.CaptioningDataSettings,
            tracking.TrackingDataSettings,
        ],
    }
    declared_settings = {
        prefix + field.name
        for prefix, settings_classes in classes_by_prefix.items()
        for settings_class in settings_classes
        for field in msgspec.structs.fields(settings_class)
        if field.type in (str, str | None, list[str])
    }
    assert declared_settings | {"extends"} == STRING_SETTINGS


@pytest.mark.parametrize("text", ["${seed}", "${oc.env:HOME}", "${", r"\${a}", r"\???", "???"])
def test_load_recipe_interpolation_syntax_is_literal(tmp_path, text):
    path = tmp_path / "recipe.yaml"
    path.write_text(f"extends: bfmd-paper\nmodel.backbone: '{text}'\ndata.repeats: {{'{text}': 2}}", "utf-8")
    recipe = load_recipe(path, [f"data.videos={text}"])
    assert (recipe.model["backbone"], recipe.data["videos"]) == (text, text)
    assert recipe.data["repeats"] == {text: 2}


def test_load_recipe_list_for_mapping_raises_with_key():
    with pytest.raises(InputError, match=r"lora is \[1\]"):
        load_recipe("bfmd-tiny", ["lora.rank=2", "lora=[1]"])
