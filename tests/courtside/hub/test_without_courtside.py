"""Tests that push with the Hub client, then load by name in a process that cannot import Courtside."""

import json
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from safetensors.torch import load_file

from courtside.captioning import caption_video
from courtside.captioning.model_loader import load_captioner
from courtside.commentary.live import commentate_live, load_commentator
from courtside.training import load_recipe
from courtside.training.runs import train_model
from courtside_core.video_writer import write_video
from dataset_scripts.folder import open_dataset
from tests.utils.mock_hub import extract_code_block, read_card
from tests.utils.tiny_commentator import TINY_LAYER_SIZES, generate_block_frames
from tests.utils.toy_basketball_dataset import build_toy_basketball_dataset

pytestmark = pytest.mark.slow

CLIENT_SCRIPT = """
import contextlib, io, json, sys
for package in ("courtside", "courtside_core", "dataset_scripts", "modeling_bfmd", "modeling_nbastream"):
    sys.modules[package] = None

def assert_loopback(event, arguments):
    assert event != "socket.getaddrinfo" or arguments[0] == "127.0.0.1", arguments
sys.addaudithook(assert_loopback)

import datasets, numpy
from transformers import AutoModel, AutoProcessor, pipeline

# The dataset viewer uses a separate host.
datasets.config.USE_PARQUET_EXPORT = False
request, actual = json.load(open("request.json")), {"printed": {}, "weights": {}}
for name, snippet in request["snippets"].items():
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(snippet, names := {})
    actual["printed"][name] = printed.getvalue()
    if "model" in names:
        actual["weights"][name] = {k: v.sum().item() for k, v in names["model"].state_dict().items()}

trust = {"trust_remote_code": True}
model, processor = (auto.from_pretrained("ann/captioner", **trust) for auto in (AutoModel, AutoProcessor))
actual["generated"] = processor.batch_decode(model.generate(**processor(request["rally"], hits=[30, 60])))
model, processor = (auto.from_pretrained("ann/commentator", **trust) for auto in (AutoModel, AutoProcessor))
actual["endings"] = model(**processor(numpy.load("frames.npy"))).ending_logits.tolist()
actual["shots"] = pipeline("shot-captioning", model="ann/starter", **trust)(request["rally"])
actual["lines"] = list(pipeline("live-commentary", model="ann/commentator", **trust)(request["game"]))
actual["rows"] = {
    f"{name} {config}": {split: rows.to_list() for split, rows in datasets.load_dataset(name, config).items()}
    for name, config in request["configs"]
}
streamed_rows = datasets.load_dataset("ann/nba", split="test", streaming=True)
actual["streamed"] = [row["caption"] for row in streamed_rows]
json.dump(actual, open("actual.json", "w"))
"""


def train_commentator(directory):
    config = {
        "vision_config": {"model_type": "dinov2", "patch_size": 8, "image_size": 32, **TINY_LAYER_SIZES},
        "text_config": {"model_type": "llama", "intermediate_size": 16, **TINY_LAYER_SIZES},
        "frame_size": [16, 24],
        "width": 16,
        "threshold": 0.05,
    }
    overrides = [
        *("tracker=null", "model.encoder=null", "model.generator=null", "model.picture_size=[64, 96]"),
        *(f"stages.{stage}.epochs=1" for stage in ("localizer", "semantics", "generator")),
        *(f"model.config={json.dumps(config)}", f"data.cache_dir={directory / 'cache'}"),
    ]
    train_model(
        load_recipe("nbastream-paper", overrides),
        directory / "run",
        data=build_toy_basketball_dataset(directory, False),
    )
    return directory / "run"


def round_trip_json(value):
    return json.loads(json.dumps(value))


@pytest.mark.usefixtures("offline_scoring")
def test_push_repos_loaded_without_courtside_match_local_results(
    cli, hub, captioner_run, train_captioner, rendered_dataset, bfmd_dataset, nba_dataset, tmp_path
):
    commentator = train_commentator(tmp_path)
    assert cli("evaluate", tmp_path / "dataset", "--model", "run", "--baselines", "--no-meteor").code == 0
    tuned_run = train_captioner(f"model.init_from={captioner_run}", "lora.rank=2", "learning_rate=0.01")
    models = {"ann/captioner": captioner_run, "ann/commentator": commentator, "ann/starter": "starter"}
    datasets = {"ann/bfmd": bfmd_dataset, "ann/nba": nba_dataset}
    for name, directory in (models | datasets).items():
        result = cli("push", directory, name)
        assert result.code == 0, result.err
    assert cli("push", tuned_run / "adapter", "ann/lora", "--base", "ann/captioner").code == 0
    assert "| generator | 1 |" in read_card(hub, "ann/commentator").text
    timing = json.loads(next(tmp_path.glob("runs/*/scores.json")).read_text())["systems"][0]["scores"][
        "timing"
    ]
    results = {
        row.metric_name: row.metric_value for row in read_card(hub, "ann/commentator").data.eval_results
    }
    assert results["Event resp., Timing"] == round(timing["event_response"]["value"], 2)
    assert not any("/" in name for name in hub.repos["model", "ann/commentator"].files)

    cards = {name: read_card(hub, name) for name in (*models, "ann/lora")}
    cards |= {name: read_card(hub, name, "dataset") for name in datasets}
    rally, game = str(next(rendered_dataset.parent.glob("source/videos/*/*.mp4"))), "game.mp4"
    write_video(Path(game), generate_block_frames(90), 6)
    np.save("frames.npy", generate_block_frames(12))
    local_datasets = {name: open_dataset(directory) for name, directory in datasets.items()}
    configs = [
        (name, config) for name in local_datasets for config in local_datasets[name].manifest["configs"]
    ]
    snippets = {name: extract_code_block(card, "python") for name, card in cards.items()}
    request = {"snippets": snippets, "rally": rally, "game": game, "configs": configs}
    Path("request.json").write_text(json.dumps(request))
    client = subprocess.run([sys.executable, "-c", CLIENT_SCRIPT], capture_output=True, text=True, input="")
    assert client.returncode == 0, client.stderr
    actual = json.loads(Path("actual.json").read_text())

    for name in models:
        assert actual["printed"][name].startswith(cards[name].data.widget[0]["output"]["text"])
    model, processor = load_captioner(captioner_run, "cpu")
    assert actual["generated"] == processor.batch_decode(model.generate(**processor(rally, hits=[30, 60])))
    model, processor = load_commentator(commentator, "cpu")
    np.testing.assert_allclose(
        actual["endings"], model(**processor(generate_block_frames(12))).ending_logits.tolist(), 1e-4
    )
    for key, records in (("shots", caption_video(rally)), ("lines", commentate_live(game, commentator))):
        expected = round_trip_json([asdict(record) for record in records])
        assert expected
        assert actual[key] == [
            record | {"confidence": pytest.approx(record["confidence"], abs=1e-3)} for record in expected
        ]
    merged_weight_sums = {
        name: weight.sum().item() for name, weight in load_file(tuned_run / "model.safetensors").items()
    }
    assert {name: actual["weights"]["ann/lora"][name] for name in merged_weight_sums} == pytest.approx(
        merged_weight_sums, abs=1e-3
    )
    for name, config in configs:
        rows = {
            split: local_datasets[name].load(config, split).to_list()
            for split in local_datasets[name].get_splits(config)
        }
        # The rows are compared as JSON text, because NaN != NaN.
        assert json.dumps(actual["rows"][f"{name} {config}"]) == json.dumps(rows)
    assert actual["streamed"] == list(local_datasets["ann/nba"].load("events", "test")["caption"])
