"""Staged training of the streaming commentator."""

import json
import shutil

import numpy as np
import pytest
import torch
import yaml
from safetensors.torch import load_file
from torch.testing import assert_close
from transformers import Dinov2Config, Dinov2Model

from courtside.commentary.live import Commentator, commentate_live, load_commentator
from courtside.data.event_matching import count_close_matches
from courtside.rendering import render_basketball
from courtside.training import load_recipe
from courtside.training.commentary.localizer_stage import build_step_labels
from courtside.training.commentary.observation_cache import CachedPeriod
from courtside.training.commentary.plan import CommentaryTrainingPlan
from courtside.training.commentary.semantics_stage import WindowCollator
from courtside.training.commentary.stages import CommentaryStages
from courtside.training.runs import train_model
from courtside_core.errors import OutputError
from dataset_scripts.basketball.periods import AnnotatedEvent, GamePeriod, load_periods
from modeling_nbastream.facts import EVENT_TYPES
from modeling_nbastream.layers.feature_extractor import FrameFeatureExtractor
from modeling_nbastream.layers.losses import IGNORE_INDEX
from modeling_nbastream.text.parser import parse_commentary
from tests.utils.distributed import TRAIN_SCRIPT, launch_processes
from tests.utils.nba_fixtures import saved_commentator_directory as saved_commentator_directory
from tests.utils.tiny_commentator import FRAME_SIZE, TINY_LAYER_SIZES, build_tiny_nbastream_config
from tests.utils.toy_basketball_dataset import BASKET, FOUL, build_toy_basketball_dataset, write_toy_game
from tests.utils.training_command import TrainingCommand


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return build_toy_basketball_dataset(tmp_path_factory.mktemp("toy"), with_ball=True)


@pytest.fixture
def recipe(tmp_path):
    config = {
        "vision_config": {"model_type": "dinov2", "patch_size": 8, "image_size": 32, **TINY_LAYER_SIZES},
        "text_config": {
            "model_type": "llama",
            "intermediate_size": 16,
            "tie_word_embeddings": True,
            **TINY_LAYER_SIZES,
        },
        "tracker_config": {"image_size": list(FRAME_SIZE), "widths": [8, 8, 8]},
        "frame_size": [16, 24],
        "crop_size": 16,
        "width": 32,
        "cell_width": 4,
        "localizer_dilations": [1, 2, 4],
        "semantic_dilations": [1],
    }
    settings = {
        "extends": "nbastream-paper",
        "tracker": None,
        "warmup_steps": 0,
        "learning_rate": 1e-2,
        "data": {"cache_dir": str(tmp_path / "cache"), "ball_frames": 90},
        "model": {"encoder": None, "generator": None, "config": config},
        "stages": {
            name: {"epochs": 1, "batch_size": 4} for name in ("ball", "localizer", "semantics", "generator")
        },
    }
    (tmp_path / "recipe.yaml").write_text(yaml.safe_dump(settings))
    return tmp_path / "recipe.yaml"


def build_cached_period(*windows):
    events = [
        AnnotatedEvent(start_s, end_s, text, parse_commentary(text)) for start_s, end_s, text in windows
    ]
    return CachedPeriod(GamePeriod("0022500001", 1, events=events), None, 600)


def test_build_step_labels_overlapping_and_long_events_label_each_ending():
    config = build_tiny_nbastream_config(longest_s=20.0, rate_hz=2.0)
    period = build_cached_period((10, 18, BASKET), (17, 20, FOUL), (5, 60, BASKET))
    labels = build_step_labels(period, np.arange(140), config)
    assert (labels["endings"].nonzero()[:, 0] / 2).tolist() == [18, 18.5, 20, 20.5, 60, 60.5]
    assert [EVENT_TYPES[labels["event_types"][step]] for step in (36, 40)] == ["2pt_made", "foul"]
    assert (labels["overlaps"][:, 0] == IGNORE_INDEX).tolist() == (labels["endings"] == 0).tolist()
    best_lengths_s = [config.candidate_lengths_s[labels["overlaps"][step].argmax()] for step in (36, 40, 120)]
    assert best_lengths_s == [8, 3, 20]
    # The IoU of the candidate window (14.5 to 18.5 s) with the event (10 to 18 s).
    assert labels["overlaps"][37, 4] == pytest.approx(3.5 / 8.5)
    assert [event.end_s for _, event in WindowCollator(config).list_windows([period], "training")] == [18, 20]


@pytest.mark.slow
def test_train_command_separate_stages_match_single_run(cli, recipe, dataset, tmp_path, monkeypatch):
    def train_stages(run_name, *stages):
        return cli(
            "train",
            recipe,
            "--data",
            dataset,
            "--out",
            tmp_path / run_name,
            *(f"--stage={s}" for s in stages),
        )

    assert train_stages("complete").code == 0
    out_of_order_result = train_stages("staged", "generator")
    assert (out_of_order_result.code, "needs ball first" in out_of_order_result.err) == (3, True)
    # Disable the feature extractor: the second run must use the first run's cache.
    monkeypatch.setattr(FrameFeatureExtractor, "forward", None)
    assert train_stages("staged", "ball", "semantics").code == train_stages("staged", "generator").code == 0
    assert not (tmp_path / "staged" / "config.json").exists()
    assert train_stages("staged", "localizer").code == 0
    complete_weights, staged_weights = (
        load_file(tmp_path / run_name / "model.safetensors") for run_name in ("complete", "staged")
    )
    assert_close(staged_weights, complete_weights, atol=0, rtol=0)
    config = load_commentator(tmp_path / "staged").model.config
    assert (config.players, config.actions) == (["A. Alder", "B. Birch"], ["dunk", "personal foul"])
    assert config.event_lengths_s == {"2pt_made": 8, "foul": 3}

    changed_result = cli(
        "train", recipe, "--data", dataset, "--out", tmp_path / "staged", "--set", "model.config.width=8"
    )
    assert (changed_result.code, "model.config.width was 32" in changed_result.err) == (6, True)
    shutil.rmtree(tmp_path / "staged" / "stages")
    rerun_result = train_stages("staged")
    assert (rerun_result.code, "would be overwritten" in rerun_result.err) == (6, True)


@pytest.mark.slow
def test_train_model_without_ball_labels_learns_toy_events(recipe, tmp_path):
    dataset = build_toy_basketball_dataset(tmp_path, with_ball=False)
    train_model(
        load_recipe(recipe, ["stages.localizer.epochs=50", "stages.semantics.epochs=10"]),
        tmp_path / "run",
        data=dataset,
    )
    (period,) = load_periods(dataset, "test")
    lines = list(commentate_live(period.video, tmp_path / "run", roster=period.roster, generate=False))
    assert [line.text for line in lines] == [event.caption for event in period.events]
    windows = [(event.start_s, event.end_s) for event in period.events]
    np.testing.assert_allclose([(line.start_s, line.end_s) for line in lines], windows, atol=1)


@pytest.mark.slow
def test_observation_cache_resumes_and_is_keyed_by_settings(recipe, dataset, tmp_path):
    def train_localizer(run_name, *overrides):
        settings = load_recipe(recipe, ["model.ball=file", *overrides])
        train_model(settings, tmp_path / run_name, data=dataset, stages=["localizer"])
        return {path: path.stat().st_mtime_ns for path in (tmp_path / "cache").rglob("*.safetensors")}

    first_mtimes = train_localizer("a")
    deleted_path = min(first_mtimes)
    features = load_file(deleted_path)["features"].clone()
    deleted_path.unlink()
    rerun_mtimes = train_localizer("b")
    assert [path for path in first_mtimes if rerun_mtimes[path] != first_mtimes[path]] == [deleted_path]
    assert torch.equal(load_file(deleted_path)["features"], features)
    assert (
        len(train_localizer("c", "model.config.rate_hz=3"))
        == len(train_localizer("d", "model.config.rate_hz=3"))
        == 2 * len(first_mtimes)
    )
    assert len(train_localizer("e", "seed=1")) == 3 * len(first_mtimes)
    videos_override = f"data.videos={shutil.copytree(dataset.parent / 'games', tmp_path / 'moved')}"
    assert len(train_localizer("a", videos_override)) == 4 * len(first_mtimes)
    write_toy_game(tmp_path / "moved" / load_periods(dataset, "train")[0].game, 99, with_ball=True)
    with pytest.raises(OutputError, match="a run on other data"):
        train_localizer("a", videos_override)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("stages.localiser.epochs=1", "Did you mean localizer?"),
        ("stages.ball.epoch=1", "stages.ball.epoch. Did you mean epochs?"),
        ("stages.ball.epochs=0", "stages.ball.epochs is 0"),
        ("model.config.treshold=0.4", "Did you mean threshold?"),
        ("model.config.vision_config.hiden_size=8", "Did you mean hidden_size?"),
        ("model.config.text_config.model_type=lama", "expected a model type"),
        ("model.config.vision_config.hidden_size=wide", "vision_config.hidden_size is 'wide'"),
        ("model.config.players=[A]", "is derived from the data"),
        ("data.videos=nowhere", "Set data.videos"),
    ],
)
def test_train_command_invalid_recipe_is_rejected(cli, recipe, dataset, tmp_path, override, message):
    run = cli("train", recipe, "--data", dataset, "--out", tmp_path / "run", "--set", override)
    assert (run.code, message in run.err) == (3, True), run.err


@pytest.mark.slow
def test_train_script_two_processes_share_cache_and_train_all_stages(recipe, dataset, tmp_path):
    launch_processes(2, TRAIN_SCRIPT, recipe, "--data", dataset, "--out", tmp_path / "two")
    assert len(list((tmp_path / "cache").rglob("*.safetensors"))) == 4
    (period,) = load_periods(dataset, "test")
    model, processor = load_commentator(tmp_path / "two")
    model.config.threshold = 0.01
    assert list(commentate_live(period.video, Commentator(model, processor)))


@pytest.mark.slow
def test_train_command_kills_and_full_disk_resume_to_same_model(recipe, dataset, tmp_path):
    reference_command, interrupted_command = (
        TrainingCommand(recipe, dataset, tmp_path / name) for name in ("complete", "interrupted")
    )
    assert reference_command.run().code == 0
    interrupted_command.assert_fails_on_full_disk(100_000, "TMPDIR")
    patterns = ["run/stages/ball/run.json", "cache/*/*/*.safetensors", "run/stages/semantics/checkpoints/*"]
    for pattern in [*patterns, "run/stages/generator/config.json"]:
        interrupted_command.kill_after_file_appears(pattern)
    interrupted_command.assert_finishes_like(reference_command)


@pytest.mark.slow
def test_tiny_recipe_held_out_rendered_game_reaches_min_f1(cli, tmp_path):
    assert cli("train", "nbastream-tiny", "--out", tmp_path / "run").code == 0
    game = render_basketball(tmp_path / "games", seed=7, games=1, minutes=4, fps=12) / "9000007001"
    lines = list(commentate_live(game / "Q1.mp4", tmp_path / "run"))
    true_windows = [
        (row["start_time"], row["end_time"]) for row in json.loads((game / "Q1.json").read_text())
    ]
    match_count = count_close_matches([(line.start_s, line.end_s) for line in lines], true_windows)
    assert 2 * match_count / (len(lines) + len(true_windows)) > 0.4
    assert all(parse_commentary(line.text).event_type == line.event_type for line in lines)


def test_training_plan_rim_anchor_requires_validation_labels(recipe, tmp_path):
    dataset = build_toy_basketball_dataset(tmp_path, with_ball=True)
    for split, anchors in (("train", ["ball"]), ("validation", ["ball", "rim"])):
        for period in load_periods(dataset, split):
            period.ball.write_text("frame,ball_x,ball_y,rim_x,rim_y\n0,20,20,30,30\n")
        assert (
            CommentaryTrainingPlan(load_recipe(recipe), dataset, tmp_path / "run").config.anchors == anchors
        )


def test_train_model_truncated_encoder_keeps_first_blocks(recipe, dataset, tmp_path):
    encoder = Dinov2Model(
        Dinov2Config(**TINY_LAYER_SIZES | {"num_hidden_layers": 3}, patch_size=8, image_size=32)
    )
    encoder.save_pretrained(tmp_path / "encoder")
    (tmp_path / "encoder" / "preprocessor_config.json").write_text('{"image_mean": [0.1, 0.2, 0.3]}')
    settings = yaml.safe_load(recipe.read_text())
    settings["model"] |= {"encoder": str(tmp_path / "encoder"), "ball": "none"}
    settings["model"]["config"]["vision_config"] = {"num_hidden_layers": 2}
    recipe.write_text(yaml.safe_dump(settings))
    train_model(load_recipe(recipe), tmp_path / "run", data=dataset)
    model = load_commentator(tmp_path / "run").model
    expected_weights = {
        name: value for name, value in encoder.state_dict().items() if ".layer.2." not in name
    }
    assert_close(model.observer.encoder.state_dict(), expected_weights, atol=0, rtol=0)
    assert model.config.image_mean == [0.1, 0.2, 0.3]


def test_generator_stage_pretrained_language_model_stays_causal(
    recipe, dataset, saved_commentator_directory, tmp_path
):
    model, processor = load_commentator(saved_commentator_directory)
    for part in (model.generator.language_model, processor.tokenizer):
        part.save_pretrained(tmp_path / "chat")
    settings = load_recipe(recipe, [f"model.generator={tmp_path / 'chat'}", "model.ball=none"])
    train_model(settings, tmp_path / "run", data=dataset, stages=["semantics"])
    stages = CommentaryStages(settings, dataset, tmp_path / "run", tmp_path / "run" / "stages")
    generator = stages.create_task("generator", settings.get_stage_recipe("generator")).model
    language_model, first_layer = generator.language_model, generator.projector[0]
    assert_close(language_model.state_dict(), model.generator.language_model.state_dict(), atol=0, rtol=0)
    assert first_layer.weight.std().item() == pytest.approx((3 * first_layer.in_features) ** -0.5, rel=0.2)
    logits = language_model(torch.tensor([[5, 6, 7], [5, 6, 9]])).logits
    assert_close(logits[0, :2], logits[1, :2], atol=1e-6, rtol=0)
