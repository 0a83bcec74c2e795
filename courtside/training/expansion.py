"""The `expansion` task: fine-tuning a language model to generate basketball captions from facts."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from torch import Tensor, nn
from transformers.modeling_outputs import CausalLMOutput

from courtside_core.errors import InputError
from courtside_core.files import PathLike
from courtside_core.versions import FORMAT_VERSIONS
from dataset_scripts.basketball.conversion.labels import NAME_ERROR_FLAGS
from dataset_scripts.basketball.periods import AnnotatedEvent, load_periods
from dataset_scripts.folder import open_dataset
from modeling_nbastream.fact_check import is_faithful, replace_names
from modeling_nbastream.facts import Facts
from modeling_nbastream.generation.sentence_generator import SentenceGenerator
from modeling_nbastream.generator import DEFAULT_LANGUAGE_MODEL, EXPANDER_VERSION_KEY, load_language_model
from modeling_nbastream.layers.losses import compute_caption_loss
from modeling_nbastream.text.parser import find_names
from modeling_nbastream.text.player_names import (
    abbreviate_name,
    are_names_compatible,
    has_same_initial_and_surname,
)

from .recipe import Recipe, parse_settings
from .task import Task

logger = logging.getLogger(__name__)


class ExpansionModelSettings(msgspec.Struct, frozen=True):
    language_model: str = DEFAULT_LANGUAGE_MODEL


class ExpansionDataSettings(msgspec.Struct, frozen=True):
    """`rename_share` is the fraction of training pairs whose player names are substituted.

    Substitution trains the model to copy names from its input instead of memorizing them.
    """

    rename_share: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.8


def get_pretrained_names(model_values: Mapping[str, Any]) -> dict[str, str]:
    """Return the pretrained models named by `model_values`, a recipe's `model` section, by setting."""
    return {"language_model": parse_settings(model_values, ExpansionModelSettings, "model.").language_model}


class CaptionPair(NamedTuple):
    facts: Facts
    caption: str


def build_caption_pair(event: AnnotatedEvent) -> CaptionPair | None:
    """Return the facts of `event` and its caption, with names spelled as in the facts.

    Returns None if the caption is not faithful to the facts, because training on it causes hallucination.
    """
    if set(event.flags) & set(NAME_ERROR_FLAGS):
        return None
    players = {player.name for player in event.facts.players}
    spellings = {}
    for mention in find_names(event.caption):
        candidates = [name for name in players if has_same_initial_and_surname(mention, name)]
        spellings[mention] = candidates[0] if len(candidates) == 1 else mention
        # The mention may have a first name, from another game's roster, that conflicts with this one.
        if not are_names_compatible(mention, spellings[mention]):
            return None
    caption = replace_names(event.caption, spellings)
    return CaptionPair(event.facts, caption) if is_faithful(caption, event.facts) else None


def build_substitute_names(pairs: Iterable[CaptionPair]) -> list[str]:
    """Return names for substitution, in both forms that logs use: with an initial, and in full.

    Captions may contain invented first names, so another player's family name serves as the first name.
    """
    names = {player.name for pair in pairs for player in pair.facts.players}
    short_names = sorted(set(map(abbreviate_name, names)))
    family_names = [name.split(". ", 1)[-1] for name in short_names]
    full_names = (f"{first.split()[0]} {family}" for first, family in pairwise(family_names))
    return sorted({*names, *short_names, *full_names})


class ExpanderWithLoss(nn.Module):
    """Wraps a language model to return the caption loss. Only the language model is saved."""

    def __init__(self, language_model: Any) -> None:
        super().__init__()
        self.language_model = language_model

    def forward(self, **batch: Tensor) -> CausalLMOutput:
        return CausalLMOutput(loss=compute_caption_loss(self.language_model, **batch))

    def save_pretrained(self, directory: Path, state_dict: dict[str, Tensor] | None = None) -> None:
        unprefixed_state_dict = state_dict and {
            name.removeprefix("language_model."): value for name, value in state_dict.items()
        }
        self.language_model.save_pretrained(directory, state_dict=unprefixed_state_dict)


def create_expansion_task(recipe: Recipe, data: PathLike | None, run_directory: Path) -> Task:
    settings = parse_settings(recipe.model, ExpansionModelSettings, "model.")
    rename_probability = parse_settings(recipe.data, ExpansionDataSettings, "data.").rename_share
    if data is None:
        raise InputError(
            "This recipe needs captions. Set --data to the output of `courtside dataset nba-streaming`."
        )
    dataset = open_dataset(data)
    events = {
        split: [event for period in load_periods(dataset, split, untimed=True) for event in period.events]
        for split in ("train", "validation")
    }
    train, validation = (_build_caption_pairs(split_events, split) for split, split_events in events.items())
    model, tokenizer = load_language_model(settings.language_model)
    setattr(model.config, EXPANDER_VERSION_KEY, FORMAT_VERSIONS["expander"])
    # The output embeddings are often tied to the input embeddings, which a merged adapter would alter.
    model.get_output_embeddings().requires_grad_(not recipe.lora.rank)
    return Task(
        model=ExpanderWithLoss(model),
        train_set=train,
        validation_set=validation,
        collate=partial(
            _collate_pairs,
            SentenceGenerator(tokenizer=tokenizer),
            build_substitute_names(train),
            rename_probability,
        ),
        data_fingerprint=dataset.fingerprint,
        processor=tokenizer,
        pretrained_modules=["language_model."],
    )


def _build_caption_pairs(events: Iterable[AnnotatedEvent], split: str) -> list[CaptionPair]:
    candidates = [build_caption_pair(event) for event in events]
    pairs = [pair for pair in candidates if pair]
    if not pairs:
        raise InputError(
            f"None of the {len(candidates)} captions of the {split} split states its facts with valid names. "
            "See the flags in the dataset's README.md, and check the rosters."
        )
    logger.info(
        f"{split}: {len(pairs)} pairs; {len(candidates) - len(pairs)} skipped for invalid names or facts."
    )
    return pairs


def _collate_pairs(
    generator: SentenceGenerator,
    names: Sequence[str],
    rename_probability: float,
    pairs: list[CaptionPair],
    rng: np.random.Generator | None,
) -> dict[str, Tensor]:
    if rng is not None:
        pairs = [
            _substitute_names(pair, names, rng) if rng.random() < rename_probability else pair
            for pair in pairs
        ]
    return generator.build_training_batch([pair.facts for pair in pairs], [pair.caption for pair in pairs])


def _substitute_names(pair: CaptionPair, names: Sequence[str], rng: np.random.Generator) -> CaptionPair:
    player_names = list(dict.fromkeys(player.name for player in pair.facts.players))
    indices = rng.choice(len(names), len(player_names), replace=False)
    substitutions = {name: names[index] for name, index in zip(player_names, indices, strict=True)}
    return CaptionPair(
        pair.facts.rename_players(substitutions.get), replace_names(pair.caption, substitutions)
    )
