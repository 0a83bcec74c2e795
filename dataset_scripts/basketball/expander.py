"""Caption generation from a log's facts, by template or by a language model as in NBA_Streaming."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from courtside_core.checkpoint import NO_CHECKPOINT, Checkpoint
from courtside_core.fingerprints import compute_fingerprint
from modeling_nbastream.facts import Facts
from modeling_nbastream.wording import describe

if TYPE_CHECKING:
    from courtside_core.nn.precision import Precision

logger = logging.getLogger(__name__)

Expander = Callable[[Sequence[Facts]], list[str]]


def load_expander(
    model: str | None, precision: "Precision" = "auto", checkpoint: Checkpoint = NO_CHECKPOINT
) -> Expander:
    """Return a function that maps events to captions.

    `model` is the directory or Hub ID of a chat model, or None for templates.
    """
    if model is None:
        return lambda events: list(map(describe, events))

    import torch  # Slow to import, and not needed for templates.

    from modeling_nbastream.generation.sentence_generator import GeneratedLine, plan_batches
    from modeling_nbastream.generator import load_generator

    generator = load_generator(model, "cuda" if torch.cuda.is_available() else "cpu", precision)
    model_fingerprint = compute_fingerprint(generator.model)

    def expand_events(events: Sequence[Facts]) -> list[str]:
        lines = [GeneratedLine(describe(facts)) for facts in events]
        for indices in plan_batches([line.text for line in lines]):
            batch = [events[index] for index in indices]
            key = ("sentences", model_fingerprint, batch)
            generated_lines = checkpoint.memoize(key, partial(generator.write, batch), (GeneratedLine,))
            for index, line in zip(indices, generated_lines, strict=True):
                lines[index] = line
        replaced_count = sum(line.replaced for line in lines)
        logger.info(
            "The template replaced %d of %d sentences that failed the fact check.", replaced_count, len(lines)
        )
        return [line.text for line in lines]

    return expand_events
