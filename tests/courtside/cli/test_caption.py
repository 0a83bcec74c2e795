"""`courtside caption` with user-supplied hits, tracks and models."""

import json
import os
import shutil

import pytest
import srt
from safetensors.torch import load_file, save_file

from courtside_core.shot_labels import SERVES, SHOT_TYPES
from tests.utils.tiny_captioner import build_tiny_captioner


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """The directory of a model with RGB and cue inputs that generates only `[PLAYER]`."""
    model, processor = build_tiny_captioner()
    model.lm_head.bias.data[processor.tokenizer.convert_tokens_to_ids("[PLAYER]")] = 100
    model.generation_config.max_length = 2
    # A serve would start a new rally. A logit that is the mean of all types' logits is never the largest.
    type_weights = model.feedback.classifier.weight.data[: len(SHOT_TYPES)]
    type_weights[[SHOT_TYPES.index(name) for name in SERVES]] = type_weights.mean(0)
    directory = tmp_path_factory.mktemp("model")
    model.save_pretrained(directory)
    processor.save_pretrained(directory)
    return directory


@pytest.fixture
def run_caption(cli, match, tmp_path):
    def run_command(*options):
        result = cli("caption", match.video, *options, "--out", tmp_path / "shots.jsonl")
        assert result.code == 0, result.err
        return [json.loads(line) for line in (tmp_path / "shots.jsonl").read_text().splitlines()]

    return run_command


def test_caption_bfmd_hits_keep_names_and_rallies(run_caption, match, model):
    shots = run_caption("--hits", match.caption, "--model", model)
    fields = ("frame", "side", "player", "game", "rally")
    assert [[shot[name] for name in fields] for shot in shots] == [
        [label[name] for name in fields] for label in match.shots
    ]
    assert all(shot["text"] == shot["player"] for shot in shots)


def test_caption_hits_in_seconds_are_named_by_side(run_caption, cli, match, model, tmp_path):
    hits = tmp_path / "hits.csv"
    hits.write_text("My hits\n\nTime_s;Side\n2,5;Far\n0:01.0;near\n2,5;top\n")
    shots = run_caption("--hits", hits, "--model", model)
    assert [(shot["frame"], shot["text"]) for shot in shots] == [
        (30, "The near player"),
        (75, "The far player"),
    ]
    run_caption("--hits", hits, "--model", model, "--players", "Åse, O'Neil", "--out", tmp_path / "shots.srt")
    subtitle_cues = srt.parse((tmp_path / "shots.srt").read_text(encoding="utf-8"))
    assert [(cue.start.total_seconds(), cue.content.split(":")[0]) for cue in subtitle_cues] == [
        (1, "O'Neil"),
        (2.5, "Åse"),
    ]
    stdout = cli("caption", match.video, "--hits", hits, "--model", model).out
    assert stdout.split("\n") == ["   1.00s  The near player", "   2.50s  The far player", ""]


def test_caption_track_files_yield_hits_and_positions(run_caption, match, model):
    shots = run_caption("--tracks", match.shuttle, "--tracks", match.player_bbox, "--model", model)
    assert [shot["frame"] for shot in shots] == pytest.approx(
        [label["frame"] for label in match.shots], abs=3
    )
    assert [shot["side"] for shot in shots] == [label["side"] for label in match.shots]
    depths = {side: [shot["y"] for shot in shots if shot["side"] == side] for side in ("top", "bottom")}
    assert 0 < max(depths["top"]) < min(depths["bottom"]) < 360


def test_caption_hits_without_sides_infers_them_from_tracks(run_caption, match, tmp_path):
    (tmp_path / "hits.csv").write_text("\n".join(["frame", *(str(label["frame"]) for label in match.shots)]))
    shots = run_caption("--hits", tmp_path / "hits.csv", "--tracks", match.shuttle, "--tracks", match.pose)
    assert [shot["side"] for shot in shots] == [label["side"] for label in match.shots]


def test_caption_players_option_forces_tracking_for_rgb_model(run_caption, match, model, tmp_path):
    (tmp_path / "hits.csv").write_text(
        "\n".join(["frame", *(str(label["frame"]) for label in match.shots[:4])])
    )
    shots = run_caption("--hits", tmp_path / "hits.csv", "--model", model, "--players", "top,bottom")
    assert [shot["text"] for shot in shots] == [label["side"] for label in match.shots[:4]]


def test_caption_local_directory_named_starter_fails(cli, match, model, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(model, tmp_path / "starter").parent)
    result = cli("caption", match.video, "--model", "starter")
    assert (result.code, "./starter" in result.err) == (5, True)


def test_caption_tracks_without_shuttle_fails(cli, match):
    result = cli("caption", match.video, "--tracks", match.pose)
    assert (result.code, "have no shuttle" in result.err) == (3, True)


def test_caption_hit_outside_tracks_gets_fallback_caption(run_caption, tmp_path):
    (tmp_path / "hits.csv").write_text("frame,side\n5,top\n300,bottom\n")
    (tmp_path / "ball.csv").write_text(
        "Frame,Visibility,X,Y\n" + "".join(f"{n},1,{300 + n},{200 - n}\n" for n in range(30))
    )
    first_shot, second_shot = run_caption("--hits", tmp_path / "hits.csv", "--tracks", tmp_path / "ball.csv")
    assert first_shot["shot_type"] is not None
    assert (second_shot["shot_type"], second_shot["confidence"], second_shot["text"]) == (
        None,
        None,
        "The near player plays a shot.",
    )


def test_caption_multiple_videos_write_separate_outputs_despite_one_failure(cli, match, model, tmp_path):
    (tmp_path / "b.mp4").write_text("not a video")
    for name in "ac":
        shutil.copy(match.video, tmp_path / f"{name}.mp4")
        (tmp_path / f"{name}.csv").write_text(f"frame\n{ord(name)}\n")
    videos = [tmp_path / f"{name}.mp4" for name in "abc"]
    options = ["--model", model, "--hits", tmp_path / "{name}.csv"]
    result = cli("caption", *videos, *options, "--out", tmp_path / "{name}.jsonl")
    assert (result.code, "b.mp4" in result.err) == (4, True)
    assert {path.stem: json.loads(path.read_text())["frame"] for path in tmp_path.glob("*.jsonl")} == {
        "a": 97,
        "c": 99,
    }
    assert cli("caption", *videos, *options, "--out", tmp_path / "same.srt").code == 2


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        (["--hits", "late.csv"], 3, "late.csv, row 3"),
        (["--hits", "absent.csv"], 3, "absent.csv"),
        (["--hits", "late.csv", "--out", "late.csv"], 6, "would overwrite the input"),
        (["--model", "."], 5, "holds no model"),
        (["--model", "./runs/absent"], 5, "runs/absent: there is no such directory"),
        (["--players", "Alone"], 2, "expected two names"),
        (["--players", "Far,", "Near"], 2, "Quote them"),
        (["match.srt"], 2, "Did you mean --out match.srt?"),
        (["--out", "shots.txt"], 6, "Use one of"),
    ],
)
def test_caption_invalid_input_fails_without_output(
    cli, match, tmp_path, monkeypatch, options, code, message
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "late.csv").write_text("frame\n5\n99999\n")
    result = cli("caption", match.video, "--out", "shots.srt", *options)
    assert (result.code, message in result.err) == (code, True), result.err
    assert [path.name for path in tmp_path.iterdir()] == ["late.csv"]


def create_weights_corruptor(change):
    def corrupt_checkpoint(directory):
        weights = load_file(directory / "model.safetensors")
        change(weights)
        save_file(weights, directory / "model.safetensors")

    return corrupt_checkpoint


def create_config_corruptor(**changes):
    def corrupt_checkpoint(directory):
        config = json.loads((directory / "config.json").read_text())
        (directory / "config.json").write_text(json.dumps(config | changes))

    return corrupt_checkpoint


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (
            create_weights_corruptor(lambda weights: weights.pop("lm_head.bias")),
            "lacks 1 of the model's weights",
        ),
        (
            create_weights_corruptor(lambda weights: weights["lm_head.bias"][:1].fill_(float("nan"))),
            "contains NaN",
        ),
        (create_config_corruptor(cue_frames=9), "Cannot load"),
        (create_config_corruptor(keep_ratio="half"), "Cannot load"),
        (lambda directory: os.truncate(directory / "model.safetensors", 5000), "Cannot load"),
        (lambda directory: os.truncate(directory / "config.json", 50), "Cannot load"),
        (lambda directory: (directory / "tokenizer.json").unlink(), "Cannot load"),
        (lambda directory: (directory / "processor_config.json").unlink(), "no processor_config.json"),
    ],
)
def test_caption_corrupt_checkpoint_fails(cli, match, model, tmp_path, corrupt, message):
    corrupt(model_copy := shutil.copytree(model, tmp_path / "copy"))
    result = cli("caption", match.video, "--model", model_copy, "--hits", match.caption)
    assert (result.code, result.out, message in result.err) == (5, "", True), result.err


@pytest.mark.parametrize("precision", ["bfloat16", "int8"])
def test_caption_lower_precision_keeps_shot_types(run_caption, match, precision):
    track_options = ("--tracks", match.shuttle, "--tracks", match.player_bbox)
    float32_shots, converted_shots = (
        run_caption(*track_options),
        run_caption(*track_options, "--precision", precision),
    )
    assert [shot["shot_type"] for shot in converted_shots] == [shot["shot_type"] for shot in float32_shots]
