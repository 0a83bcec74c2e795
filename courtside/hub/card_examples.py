"""A card's snippet, with the output that the model really gives for it."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from courtside.commentary.live import Commentator
from courtside.rendering import render_badminton, render_basketball
from courtside_core.errors import InputError
from courtside_core.files import PathLike
from dataset_scripts.json_files import read_json
from modeling_bfmd.pipeline_bfmd import ShotCaptioningPipeline
from modeling_nbastream.generator import load_generator
from modeling_nbastream.pipeline_nbastream import LiveCommentaryPipeline
from modeling_nbastream.text.parser import parse_commentary

from .upload import RepoFiles

CLIP_FILE = "example.mp4"
_MAX_LINES = 4
_EXAMPLE_PLAY = "A. Alder makes a driving layup two-pointer."
_STANDALONE_NOTE = "It needs `torch`, `transformers>=5.27` and `av`, and does not need Courtside."
_COURTSIDE_REQUIRED_NOTE = "It needs Courtside installed"


@dataclass(frozen=True)
class CardExample:
    """`text` is Markdown, `widget` the card's header entry, and `files` what they refer to."""

    text: str
    widget: list[dict[str, Any]] = field(default_factory=list)
    files: RepoFiles = field(default_factory=dict)


def build_captioner_example(
    repo_id: str, model: Any, processor: Any, user_video: PathLike | None
) -> CardExample:
    captioner = ShotCaptioningPipeline(model, processor, device=model.device)
    video, hits = (str(user_video), None) if user_video else _render_rally()
    has_trackers = model.config.finder_config is not None
    if has_trackers or "rgb" not in model.config.inputs:
        hits, call = None, "captioner(video)"
    else:
        hits = [{"frame": hit["frame"], "side": hit["side"]} for hit in hits or captioner(video)][:_MAX_LINES]
        call = "captioner(video, hits=hits)"
    needs_courtside = not has_trackers and hits is None
    trust = "" if needs_courtside else ", trust_remote_code=True"
    code = [
        *["import modeling_bfmd"] * needs_courtside,
        *_build_preamble(repo_id, bool(user_video)),
        *([f"hits = {json.dumps(hits)}"] if hits else []),
        f'captioner = pipeline("shot-captioning", model="{repo_id}"{trust})',
        f"for shot in {call}:",
        "    print(f\"{shot['start_s']:.2f}s  {shot['text']}\")",
    ]
    needs = (
        f"{_COURTSIDE_REQUIRED_NOTE}, whose trackers give it its inputs."
        if needs_courtside
        else _STANDALONE_NOTE
    )
    notes = f"{needs} With Courtside, `courtside caption match.mp4 --model {repo_id}` captions a whole match."
    return _build_video_example(
        repo_id, code, notes, video, _format_records(captioner(video, hits=hits), "start_s")
    )


def build_commentator_example(
    repo_id: str, commentator: Commentator, user_video: PathLike | None
) -> CardExample:
    model, processor = commentator
    needs_ball = model.config.ball_source == "file"
    if user_video and needs_ball:
        raise InputError("This model has no ball tracker, so it cannot run on a video alone. Drop --example.")
    code = [
        *["import numpy"] * needs_ball,
        *_build_preamble(repo_id, bool(user_video) or needs_ball),
        *['ball = numpy.load("ball.npy")'] * needs_ball,
        f'commentator = pipeline("live-commentary", model="{repo_id}", trust_remote_code=True)',
        f"for line in commentator(video{', ball=ball' * needs_ball}):",
        "    print(f\"{line['emitted_s']:.2f}s  {line['text']}\")",
    ]
    notes = (
        f"{_STANDALONE_NOTE} With Courtside, `courtside commentate game.mp4 --model {repo_id}` "
        "also writes subtitles."
    )
    if needs_ball:
        places = f"N x {len(model.config.anchors)} x 2, for the {' and the '.join(model.config.anchors)}"
        notes += (
            f" It has no tracker, so the command needs `--ball`, and `ball` is {places} in each frame: "
            "x and y in fractions of the picture, NaN where unseen."
        )
        return CardExample(f"{_format_code_block('python', code)}\n\n{notes}")
    video = str(user_video) if user_video else _render_play()
    lines = LiveCommentaryPipeline(model, processor, device=model.device)(video)
    return _build_video_example(repo_id, code, notes, video, _format_records(lines, "emitted_s"))


def build_expander_example(repo_id: str, directory: Path) -> CardExample:
    (line,) = load_generator(directory).write([parse_commentary(_EXAMPLE_PLAY)])
    code = [
        "from modeling_nbastream import parse_commentary",
        "from modeling_nbastream.generator import load_generator",
        "",
        f'facts = parse_commentary("{_EXAMPLE_PLAY}")',
        f'(line,) = load_generator("{repo_id}").write([facts])',
        "print(line.generated)",
    ]
    parts = [
        _format_code_block("python", code),
        "For this made-up play it prints:",
        _format_code_block("text", [str(line.generated)]),
        f"{_COURTSIDE_REQUIRED_NOTE}, which writes the prompt.",
        f"`courtside commentate` takes it as `--expander {repo_id}`.",
    ]
    widget = {"example_title": "A made-up play", "text": _EXAMPLE_PLAY, "output": {"text": line.generated}}
    return CardExample("\n\n".join(parts), [widget])


def build_adapter_example(repo_id: str, base: str, is_language_model: bool) -> CardExample:
    auto, trust = (
        ("AutoModelForCausalLM", "") if is_language_model else ("AutoModel", ", trust_remote_code=True")
    )
    code = [
        "from peft import PeftModel",
        f"from transformers import {auto}",
        "",
        f'base = {auto}.from_pretrained("{base}"{trust})',
        f'model = PeftModel.from_pretrained(base, "{repo_id}").merge_and_unload()',
    ]
    return CardExample(_format_code_block("python", code))


def build_loading_example(repo_id: str) -> CardExample:
    code = [
        "from transformers import AutoModel",
        "",
        f'model = AutoModel.from_pretrained("{repo_id}", trust_remote_code=True)',
    ]
    return CardExample(_format_code_block("python", code))


def _build_preamble(repo_id: str, has_no_clip: bool) -> list[str]:
    if has_no_clip:
        return ["from transformers import pipeline", "", 'video = "video.mp4"']
    return [
        "from huggingface_hub import hf_hub_download",
        "from transformers import pipeline",
        "",
        f'video = hf_hub_download("{repo_id}", "{CLIP_FILE}")  # Or the path of your own.',
    ]


def _format_records(records: Iterable[Mapping[str, Any]], time: str) -> list[str]:
    return [f"{record[time]:.2f}s  {record['text']}" for record in islice(records, _MAX_LINES)]


def _build_video_example(
    repo_id: str, code: list[str], notes: str, video: str | bytes, lines: list[str]
) -> CardExample:
    """A rendered clip comes as bytes, and goes into the repo. The owner's own footage never does."""
    files: RepoFiles = {CLIP_FILE: video} if isinstance(video, bytes) else {}
    title = "A rendered clip" if files else "A video that is not published"
    shown = [f"On {title.lower()}, its output begins:", _format_code_block("text", lines)]
    text = "\n\n".join(
        [
            _format_code_block("python", code),
            *(shown if lines else [f"On {title.lower()}, it is silent."]),
            notes,
        ]
    )
    source = (
        {"src": f"https://huggingface.co/{repo_id}/resolve/main/{CLIP_FILE}"} if files else {"text": title}
    )
    widget = {"example_title": title, **source, "output": {"text": "\n".join(lines)}}
    return CardExample(text, [widget] if lines else [], files)


def _format_code_block(language: str, lines: list[str]) -> str:
    text, fence = "\n".join(lines), "```"
    while fence in text:  # What a model writes stays text.
        fence += "`"
    return f"{fence}{language}\n{text}\n{fence}"


@cache
def _render_rally() -> tuple[bytes, list[dict[str, Any]]]:
    """The video, and its hits."""
    with TemporaryDirectory() as temporary_directory:
        directory = render_badminton(temporary_directory, matches=1, rallies=1)
        (video,), (labels,) = (
            directory.glob("videos/*/*.mp4"),
            directory.glob("annotations/hit_inferred/*.json"),
        )
        return video.read_bytes(), read_json(labels)["hits"]


@cache
def _render_play() -> bytes:
    with TemporaryDirectory() as temporary_directory:
        (video,) = render_basketball(temporary_directory, games=1, minutes=0.4, fps=12).glob("*/*.mp4")
        return video.read_bytes()
