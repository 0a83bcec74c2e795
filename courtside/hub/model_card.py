"""Model cards, rendered from a template for the model type, the run record, scores and example output."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import yaml
from huggingface_hub import ModelCardData

from courtside import __version__
from courtside.pretrained import WEIGHTS_DIRECTORY
from dataset_scripts.card import RENDERED, RENDERED_LOG

from .card_examples import CardExample
from .card_scores import CardScores
from .licenses import (
    BFMD,
    NBA_STREAMING,
    UNKNOWN_LICENSE,
    Citation,
    LicenseInfo,
    format_citations,
    is_non_commercial,
)
from .run_record import LOCAL_PATH_PLACEHOLDER, RunRecord

VIDEO_TASK = "video-text-to-text"


@dataclass(frozen=True)
class CardTemplate:
    """The fixed card content for one type of model. `summary` and `limits` are Markdown."""

    summary: str
    pipeline_tag: str | None
    tags: tuple[str, ...]
    limits: tuple[str, ...]
    citations: tuple[Citation, ...] = ()


CAPTIONER = CardTemplate(
    "A badminton shot captioner, after the BFMD paper. It names the type of each shot and describes it.",
    VIDEO_TASK,
    ("badminton", "shot-captioning"),
    (
        "It knows only the camera angles, the level of play and the wording of its training data.",
        "It does not recognise people. A caption can be fluent and wrong; `confidence` is that of the type.",
    ),
    (BFMD,),
)
COMMENTATOR = CardTemplate(
    "A streaming basketball commentator, after the NBA_Streaming paper. It words each play as it ends, "
    "and never looks ahead.",
    VIDEO_TASK,
    ("basketball", "live-commentary"),
    (
        "It knows only the camera angles and the kinds of play of its training data.",
        "It can name only players that it was trained on, and may name the wrong one. A roster narrows them.",
        "Each sentence is checked against the facts that the model saw, not against what happened.",
    ),
    (NBA_STREAMING,),
)
EXPANDER = CardTemplate(
    "A language model that words the facts of a basketball play as a line of commentary.",
    "text-generation",
    ("basketball",),
    (
        "It is tuned on Courtside's prompt and its dataset's wording, and is no longer a general chat model.",
        "Alone, it may add or change a fact. Courtside replaces such a sentence with a template.",
    ),
    (NBA_STREAMING,),
)
COMPONENT = CardTemplate(
    "One part of a Courtside system, such as a tracker or a hit spotter. It writes no text by itself.",
    None,
    (),
    ("It knows only the camera angles of its training data.",),
)


@dataclass(frozen=True)
class ModelCardInputs:
    """The inputs of `render_model_card`.

    Attributes:
        description: Sentences specific to this model.
        adapter_base: The Hub name of an adapter's base model, or None for a full model.
        bundled_models: The directory names of the bundled models that the repo includes.
    """

    repo_id: str
    template: CardTemplate
    description: Sequence[str]
    run: RunRecord
    sources: Sequence[LicenseInfo]
    license: str
    scores: Sequence[CardScores]
    example: CardExample
    adapter_base: str | None = None
    bundled_models: Sequence[str] = ()


def render_model_card(card: ModelCardInputs) -> str:
    citations = [
        *card.template.citations,
        *(citation for source in card.sources for citation in source.citations),
    ]
    parts = [
        f"---\n{_render_metadata(card)}\n---",
        f"# {card.repo_id.partition('/')[2]}",
        " ".join([card.template.summary, *card.description, f"Made with Courtside {__version__}."]),
        "## Use",
        card.example.text,
        *_render_scores(card),
        "## Limits",
        "\n".join(f"- {limit}" for limit in _render_limits(card)),
        *_render_license(card),
        *_render_training(card.run),
        *map(_render_bundled_card, card.bundled_models),
        format_citations(citations),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _render_metadata(card: ModelCardInputs) -> str:
    template, run = card.template, card.run
    bases = [card.adapter_base] if card.adapter_base else run.list_hub_names("model")
    results = [
        result
        for scores in card.scores
        for result in scores.iter_eval_results(template.pipeline_tag or "other")
    ]
    # Without an explicit relation, the Hub classifies a model with two bases as a merge.
    relation = "adapter" if card.adapter_base else "finetune"
    metadata: dict[str, Any] = {
        "license": card.license,
        "language": ["en"],
        "library_name": "peft" if card.adapter_base else "transformers",
        "pipeline_tag": template.pipeline_tag,
        "tags": ["courtside", *template.tags],
        "base_model": bases,
        "base_model_relation": bases and relation,
        "datasets": run.list_hub_names("data"),
        "widget": card.example.widget,
        "model_name": results and card.repo_id.partition("/")[2],
        "eval_results": results,
    }
    return ModelCardData(**{key: value for key, value in metadata.items() if value}).to_yaml()


def _render_scores(card: ModelCardInputs) -> Iterator[str]:
    yield "## Scores"
    yield (
        "From `courtside evaluate`." if card.scores else "No scores of `courtside evaluate` were published."
    )
    if card.bundled_models:
        yield "Those of the bundled models, with their method, are in Courtside's `docs/results.md`."
    yield from (scores.format_section() for scores in card.scores)


def _render_limits(card: ModelCardInputs) -> Iterator[str]:
    dataset_types = {origin.kind for origin in card.run.origins if origin.role == "data"}
    if dataset_types and dataset_types <= {RENDERED, RENDERED_LOG}:
        yield "**Its training data is rendered video.** What it does there says nothing of real footage."
    if card.bundled_models:
        yield "Its trackers are made for professional singles, seen from behind the court by a still camera."
    yield from card.template.limits


def _render_license(card: ModelCardInputs) -> Iterator[str]:
    yield "## Terms"
    if card.license == UNKNOWN_LICENSE:
        yield "**The terms of these weights are not known**, because those of a source are not."
    else:
        license_name = "the terms below" if card.license == "other" else f"`{card.license}`"
        warning = " **They are for non-commercial use only.**" * any(map(is_non_commercial, card.sources))
        yield f"The weights are under {license_name}.{warning} The code in this repo is under Apache-2.0."
    rows = [
        f"| {source.title} | {source.license or 'not known'} | {source.note} |" for source in card.sources
    ]
    yield "\n".join(["| Made from | Licence that it passes on | |", "|---|---|---|", *rows])


def _render_training(run: RunRecord) -> Iterator[str]:
    if run.recipe is None:
        return
    yield "## Training"
    if run.saved_epochs:
        rows = [
            f"| {stage or 'whole model'} | {epoch['epoch']:.0f} | {epoch['train_loss']:.4f} | "
            f"{epoch['validation_loss']:.4f} |"
            for stage, epoch in run.saved_epochs.items()
        ]
        yield "\n".join(
            ["| Trained | Epoch kept | Training loss | Validation loss |", "|---|---|---|---|", *rows]
        )
    recipe = yaml.safe_dump(run.recipe, sort_keys=False, default_flow_style=None, allow_unicode=True)
    data = " ".join(["--data", *(run.list_hub_names("data") or ["DATASET"])])
    yield (
        f"To train it again, save this as `recipe.yaml`. Run `courtside train recipe.yaml {data} --out run`."
        + " Without `--data`, it renders its own." * bool(run.recipe["data"].get("render"))
        + f" `{LOCAL_PATH_PLACEHOLDER}` stands for a model that was not loaded from the Hub."
        * (LOCAL_PATH_PLACEHOLDER in recipe)
    )
    yield f"```yaml\n{recipe}```"


def _render_bundled_card(name: str) -> str:
    """Return the card of bundled model `name` up to its terms section, with headings demoted one level."""
    card = (WEIGHTS_DIRECTORY / name / "README.md").read_text(encoding="utf-8")
    return re.sub(r"(?m)^#", "##", card[card.index("\n# ") : card.index("\n## Terms")].strip())
