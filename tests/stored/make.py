"""Make a sample of every stored format with the installed Courtside: `python -m tests.stored.make NAME`.

This writes NAME.tar.xz, and NAME.json with the output of each sample. Neither is ever regenerated: they
represent the files that users have kept.
"""

import json
import shutil
import sys
import tarfile
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import torch
import yaml
from transformers import (
    AutoModel,
    AutoProcessor,
    BitImageProcessorPil,
    Dinov2Config,
    Dinov2Model,
    LlamaConfig,
    LlamaForCausalLM,
)

from courtside_core.heatmap_tracker import HeatmapTracker
from courtside_core.versions import FORMAT_VERSIONS
from modeling_bfmd.detection.hit_spotter import HitSpotter
from modeling_bfmd.detection.rally_finder import RallyFinder
from tests.stored.samples import (
    ARCHIVE_DIRECTORY,
    ARCHIVE_ROOT,
    GAME,
    MATCH,
    RALLY,
    SAMPLES,
    run_courtside,
    unpack_samples,
)
from tests.utils.synthetic_nba_release import build_tiny_language_model

LAYERS = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
# Full batches and no dropout, so that resumed training has the same losses on any CPU.
BASE_RECIPE = {"epochs": 1, "batch_size": 64, "learning_rate": 0.01, "tracker": None, "keep": "last"}
CAPTIONER = {
    "vision_config": {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    | {"intermediate_size": 16, "image_size": 16, "patch_size": 4, "num_frames": 4},
    "text_config": {"decoder_layers": 1, "decoder_attention_heads": 2, "decoder_ffn_dim": 16, "dropout": 0},
    "trainable_blocks": 1,
    "fusion_heads": 2,
    "modality_dropout": 0,
    "semantic_loss_weight": 1,
}
COMMENTATOR = {
    "text_config": {"model_type": "llama", "intermediate_size": 16, **LAYERS, "hidden_size": 16},
    "tracker_config": {"image_size": [48, 80], "widths": [4, 4, 4]},
    "frame_size": [16, 24],
    "crop_size": 16,
    "pool_grid": 1,
    "colour_levels": 2,
    "width": 16,
    "cell_width": 4,
    "localizer_dilations": [1, 2, 4],
    "semantic_dilations": [1],
    "identity_threshold": 0,
    "threshold": 0.3,
    # Without it, the template would replace the language model's output.
    "use_fact_check": False,
}
TRACKER = {"image_size": [48, 80], "widths": [4, 4, 4]}


def train_recipe(name, dataset, checkpoints=False, **recipe):
    Path("recipes").mkdir(exist_ok=True)
    Path(f"recipes/{name}.yaml").write_text(yaml.safe_dump(BASE_RECIPE | recipe))
    run_courtside(f"train recipes/{name}.yaml --data {dataset} --out {name}")
    if not checkpoints:
        remove_paths(f"{name}/checkpoints", f"{name}/stages")


def remove_paths(*patterns):
    for path in [path for pattern in patterns for path in Path().glob(pattern)]:
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def shrink_videos(directory):
    for path in Path(directory).rglob("*.mp4"):
        with av.open(path) as source:
            rate, frames = source.streams.video[0].average_rate, list(source.decode(video=0))
        with av.open(path, "w") as target:
            stream = target.add_stream("libx264", rate, {"crf": "42"})
            stream.codec_context.width, stream.codec_context.height = frames[0].width, frames[0].height
            for frame in [*frames, None]:
                target.mux(stream.encode(frame))


def make_badminton_data():
    run_courtside("render badminton badminton --matches 3 --rallies 1 --width 160 --seed 2")
    shrink_videos("badminton")
    remove_paths("badminton/annotations/pose/*00[12].json")
    run_courtside("dataset bfmd badminton shots --test match-002 --validation match-001")
    cues = " ".join(
        f"--tracks badminton/annotations/{cue_name}/{MATCH}.json"
        for cue_name in ("shuttle", "player_bbox", "pose")
    )
    run_courtside(f"track {RALLY} {cues} --out tracks.csv")
    shutil.copy(f"badminton/annotations/hit_inferred/{MATCH}.json", "hits.json")
    clips = [f"{RALLY},tracks.csv,{split}" for split in ("train", "validation")]
    Path("clips.csv").write_text("\n".join(["video,labels,split", *clips]))
    remove_paths("badminton/annotations")


def make_badminton_models():
    model = {"backbone": None, "tokenizer": "captions", "config": CAPTIONER}
    train_recipe("captioner", "shots", epochs=150, model=model, data={"cache_dir": "scratch"})
    tuning = {"model": {"init_from": "captioner"}, "learning_rate": 0.003}
    train_recipe("run", "shots", checkpoints=True, data={"cache_dir": "clip-cache"}, **tuning)
    train_recipe("lora", "shots", epochs=5, lora={"rank": 2}, data={"cache_dir": "scratch"}, **tuning)
    remove_paths("lora/*.*")

    for name, config in (("shuttle", {}), ("players", {"targets": ["top", "bottom"], "judges_view": True})):
        train_recipe(f"tracker-{name}", "clips.csv", task="tracking", model={"config": TRACKER | config})
    train_recipe("spotter", "shots", task="hit-spotting", model={"config": {"width": 8, "dilations": [1, 2]}})
    captioner = AutoModel.from_pretrained("captioner")
    trackers = (HeatmapTracker.from_pretrained(f"tracker-{name}") for name in ("shuttle", "players"))
    captioner.finder = RallyFinder(*trackers, HitSpotter.from_pretrained("spotter"))
    captioner.config.finder_config = captioner.finder.settings
    for part in (captioner, AutoProcessor.from_pretrained("captioner")):
        part.save_pretrained("captioner-with-trackers")


def make_badminton_results():
    options = "--model captioner --hits hits.json --tracks tracks.csv"
    run_courtside(f"caption {RALLY} {options} --out shots.jsonl --out shots.csv")
    run_courtside("report shots.jsonl --players Ann,Bo --out scratch/report.html --csv tables")
    tactics = {"categories": {"soft": ["serve", "net_shot", "lift", "clear", "drop"]}}
    tactics |= {"patterns": {"Soft": ["soft"]}, "format_version": FORMAT_VERSIONS["tactics"]}
    Path("tactics.yaml").write_text(yaml.safe_dump(tactics))
    run_courtside("evaluate shots --model captioner --split train --no-meteor --out shot-scores")
    remove_paths("shot-scores/*.png")
    run_courtside("push shots someone/shots --dry-run dry-run")


def make_basketball_data():
    run_courtside("render basketball basketball --games 3 --minutes 0.4 --width 160 --fps 6")
    shrink_videos("basketball")
    run_courtside("dataset nba-streaming basketball events --test 9000000003 --validation 9000000002")
    run_courtside("dataset nba-pbp basketball logged --audit 1")


def make_basketball_models():
    torch.manual_seed(0)
    Dinov2Model(Dinov2Config(patch_size=8, image_size=16, **LAYERS)).save_pretrained("encoder")
    BitImageProcessorPil().save_pretrained("encoder")
    model = {"encoder": "encoder", "generator": None, "config": COMMENTATOR}
    data = {"cache_dir": "scratch", "ball_frames": 32, "ball_repeats": 1}
    stages = {name: {"epochs": 100} for name in ("localizer", "semantics", "generator")}
    train_recipe("commentator", "events", task="live-commentary", model=model, data=data, stages=stages)

    for name, ball, stage in (("stages", "auto", "ball"), ("observed", "file", "localizer")):
        recipe = BASE_RECIPE | {"task": "live-commentary", "model": model | {"ball": ball}, "data": data}
        Path(f"recipes/{name}.yaml").write_text(yaml.safe_dump(recipe))
        options = f"--stage {stage} --set data.cache_dir=frame-cache --out {name}"
        run_courtside(f"train recipes/{name}.yaml --data events {options}")

    _, tokenizer = build_tiny_language_model()
    tokens = {"vocab_size": len(tokenizer), "bos_token_id": 1, "eos_token_id": 0}
    config = LlamaConfig(intermediate_size=16, tie_word_embeddings=True, **LAYERS, **tokens)
    for part in (LlamaForCausalLM(config), tokenizer):
        part.save_pretrained("chat")
    expansion = {"model": {"language_model": "chat"}, "data": {"rename_share": 0}, "lora": {"rank": 2}}
    train_recipe("expander", "events", task="expansion", epochs=30, **expansion)


def make_basketball_results():
    run_courtside(f"commentate {GAME}/Q1.mp4 --model commentator --out lines.jsonl --out lines.csv")
    run_courtside("evaluate events --model commentator --split train --no-meteor --out event-scores")


def pack_archive(directory, archive):
    def clear_owner(entry):
        return entry.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)

    for path in directory.rglob("*.json"):
        path.write_bytes(path.read_bytes().replace(bytes(directory), ARCHIVE_ROOT.encode()))
    # Similar files compress better when they are adjacent.
    files = sorted(
        filter(Path.is_file, directory.rglob("*")), key=lambda path: (path.suffix, path.name, path)
    )
    with tarfile.open(archive, "x:xz") as packed:
        for path in files:
            assert bytes(directory) not in path.read_bytes(), path
            packed.add(path, path.relative_to(directory), filter=clear_owner)


def make_samples(name):
    archive, outputs = ARCHIVE_DIRECTORY / f"{name}.tar.xz", {}
    with TemporaryDirectory() as scratch, chdir(scratch):
        make_badminton_data()
        make_badminton_models()
        make_badminton_results()
        make_basketball_data()
        make_basketball_models()
        make_basketball_results()
        remove_paths("**/.lock", "scratch", "observed", "clips.csv")
        pack_archive(Path.cwd(), archive)
    for title, sample in SAMPLES.items():
        with TemporaryDirectory() as scratch, chdir(scratch):
            unpack_samples(name, Path.cwd())
            outputs[title] = sample.load()
    lines = ",\n".join(f"  {json.dumps(title)}: {json.dumps(output)}" for title, output in outputs.items())
    recorded = f'{{\n "versions": {json.dumps(FORMAT_VERSIONS)},\n "outputs": {{\n{lines}\n }}\n}}\n'
    (ARCHIVE_DIRECTORY / f"{name}.json").write_text(recorded)


if __name__ == "__main__":
    make_samples(sys.argv[1])
