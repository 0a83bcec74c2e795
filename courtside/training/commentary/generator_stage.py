"""The `generator` stage: training the language model on ground-truth facts and Stage II's visual tokens."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from courtside.training.expansion import CaptionPair, build_caption_pair
from courtside.training.task import Task
from courtside_core.errors import InputError
from modeling_nbastream.fact_check import replace_names
from modeling_nbastream.generation.sentence_generator import SentenceGenerator
from modeling_nbastream.layers.semantics import VISUAL_TOKEN_COUNT, EventSemantics
from modeling_nbastream.layers.visual_generator import VisualGenerator
from modeling_nbastream.text.player_names import abbreviate_name
from modeling_nbastream.wording import describe

from .observation_cache import CachedPeriod
from .semantics_stage import WindowCollator

# No reference caption contains "a player", but the model must generate it if Stage II's name is uncertain.
_ANONYMIZE_PROBABILITY = 0.3
_BATCH_SIZE = 64

GeneratorSample = tuple[CaptionPair, Tensor]


def create_generator_task(
    model: VisualGenerator,
    tokenizer: Any,
    semantics: EventSemantics,
    splits: tuple[list[CachedPeriod], list[CachedPeriod]],
    max_events: int | None,
    fingerprint: str,
) -> Task:
    train_set = _build_samples(semantics, splits[0], "training", max_events)
    validation_set = _build_samples(semantics, splits[1], "validation", max_events and -(-max_events // 8))
    visual_count = VISUAL_TOKEN_COUNT if model.config.use_visual_tokens else 0
    collate = _GeneratorCollator(SentenceGenerator(tokenizer=tokenizer), visual_count)
    return Task(
        model, train_set, validation_set, collate, fingerprint, pretrained_modules=["language_model."]
    )


@torch.no_grad()
def _build_samples(
    semantics: EventSemantics, periods: list[CachedPeriod], split: str, max_events: int | None
) -> list[GeneratorSample]:
    collator = WindowCollator(semantics.config)
    captioned_windows = [
        (window, pair)
        for window in collator.list_windows(periods, split)
        if (pair := build_caption_pair(window[1]))
    ]
    if not captioned_windows:
        raise InputError(
            f"No {split} caption states its facts with valid names. See the flags in the dataset's "
            "README.md, and check the rosters."
        )
    captioned_windows = [
        captioned_windows[index]
        for index in sorted(np.random.default_rng(0).permutation(len(captioned_windows))[:max_events])
    ]
    tokens: list[Tensor] = []
    for start in range(0, len(captioned_windows), _BATCH_SIZE):
        batch = collator([window for window, _ in captioned_windows[start : start + _BATCH_SIZE]], None)
        inputs = (batch[name].to(semantics.device) for name in ("observations", "mask"))
        tokens += semantics(*inputs).visual_tokens.cpu()
    return [
        (_shorten_names(pair), visual_tokens)
        for (_, pair), visual_tokens in zip(captioned_windows, tokens, strict=True)
    ]


def _shorten_names(pair: CaptionPair) -> CaptionPair:
    short_names = {player.name: abbreviate_name(player.name) for player in pair.facts.players}
    return CaptionPair(pair.facts.rename_players(short_names.get), replace_names(pair.caption, short_names))


@dataclass(frozen=True)
class _GeneratorCollator:
    generator: SentenceGenerator
    visual_count: int

    def __call__(self, samples: list[GeneratorSample], rng: np.random.Generator | None) -> dict[str, Tensor]:
        pairs = [
            _drop_player_names(pair, rng) if rng and rng.random() < _ANONYMIZE_PROBABILITY else pair
            for pair, _ in samples
        ]
        facts, captions = zip(*pairs, strict=True)
        batch = self.generator.build_training_batch(facts, captions, self.visual_count)
        return batch | {"visual_tokens": torch.stack([tokens for _, tokens in samples])}


def _drop_player_names(pair: CaptionPair, rng: np.random.Generator) -> CaptionPair:
    """Drop each name with probability 0.6, and replace the caption with the template sentence."""
    retained_names = {player.name: player.name for player in pair.facts.players if rng.random() < 0.4}
    facts = pair.facts.rename_players(retained_names.get)
    return CaptionPair(facts, describe(facts))
