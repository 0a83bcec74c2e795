"""Prompts that present an event's facts in a language model's chat format."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from modeling_nbastream.facts import Facts, Play
from modeling_nbastream.wording import UNNAMED_PLAYER, describe

_TUNED_INSTRUCTION = "Commentate.\n"
_FEW_SHOT_INSTRUCTION = (
    "Turn the facts of a basketball play into commentary. Write one short sentence for each line of facts. "
    "Use every fact, add nothing, and spell the names exactly as given.\n"
)
# These examples are for a model that is not fine-tuned on the short prompt. The players are fictional.
_FEW_SHOT_EXAMPLES = (
    (Play("shot", "B. Oakley", "driving layup", 2, True, assisted=True, teammate="T. Marsh"),),
    (Play("shot", "R. Vance", "jump shot", 3, False), Play("rebound", "L. Okoro", "defensive rebound")),
    (Play("foul", "D. Ferris", "personal foul"),),
    (Play("steal", "M. Idris", "bad pass", opponent="C. Novak"),),
    (Play("shot", "E. Quill", "dunk", 2, False, blocked=True, opponent="S. Haddad"),),
    (Play("turnover", "J. Lund", "lost ball out-of-bounds"),),
    (Play("jump_ball", "P. Sato", "jump ball", teammate="W. Ames", opponent="G. Bello"),),
    (Play("shot", "N. Reyes", "pullup jump shot", 2, True), Play("foul", "H. Crane", "shooting foul")),
    (Play("shot", "F. Amadi", "hook", 2, False), Play("rebound", "K. Brandt", "offensive rebound")),
    (Play("shot", "V. Toma", "jump shot", 3, True),),
)
_FACTS_PLACEHOLDER = "\0"
_TEAMMATE_FIELDS = {"shot": "assist", "jump_ball": "tip to"}
_OPPONENT_FIELDS = {"shot": "blocked by", "steal": "from", "jump_ball": "against"}


def format_facts(facts: Facts) -> str:
    """Return one line per play, such as `player: K. Durant; shot: layup; points: 2; result: made`."""
    return "\n".join(map(_format_play, facts.plays))


def _format_play(play: Play) -> str:
    is_shot = play.kind == "shot"
    fields = {
        "player": play.player or UNNAMED_PLAYER,
        play.kind.replace("_", " "): play.action or "yes",
        "points": play.points if is_shot or play.points != 1 else None,
        "result": None if play.made is None else "made" if play.made else "missed",
    }
    if play.kind in _OPPONENT_FIELDS and (play.blocked or not is_shot):
        fields[_OPPONENT_FIELDS[play.kind]] = play.opponent or UNNAMED_PLAYER
    if play.kind in _TEAMMATE_FIELDS and (play.assisted or play.teammate):
        fields[_TEAMMATE_FIELDS[play.kind]] = play.teammate or UNNAMED_PLAYER
    return "; ".join(f"{name}: {value}" for name, value in fields.items() if value is not None)


@dataclass(frozen=True)
class PromptBuilder:
    """Tokenizes prompts: the constant `prefix_ids`, optional visual tokens, then `encode_facts(facts)`."""

    tokenizer: Any
    prefix_ids: list[int]
    suffix_ids: list[int]

    @classmethod
    def from_tokenizer(cls, tokenizer: Any, *, with_examples: bool) -> "PromptBuilder":
        examples = [Facts(plays) for plays in _FEW_SHOT_EXAMPLES] if with_examples else []
        turns = [text for facts in examples for text in (format_facts(facts), describe(facts))]
        turns.append(_FACTS_PLACEHOLDER)
        # Put the instruction in the first user turn, because some chat templates reject system messages.
        turns[0] = (_FEW_SHOT_INSTRUCTION if with_examples else _TUNED_INSTRUCTION) + turns[0]
        prefix, _, suffix = _format_chat(tokenizer, turns).partition(_FACTS_PLACEHOLDER)
        return cls(
            tokenizer, *(tokenizer.encode(text, add_special_tokens=False) for text in (prefix, suffix))
        )

    def encode_facts(self, facts: Facts) -> list[int]:
        return self.encode_text(format_facts(facts)) + self.suffix_ids

    def encode_text(self, text: str) -> list[int]:
        """Tokenize `text`, treating special tokens in it (such as in a player name) as ordinary text."""
        return self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)


def _format_chat(tokenizer: Any, turns: Sequence[str]) -> str:
    if not tokenizer.chat_template:
        separators = ("\nCommentary:\n", f"{tokenizer.eos_token}\n")
        return (tokenizer.bos_token or "") + "".join(
            turn + separators[index % 2] for index, turn in enumerate(turns)
        )
    messages = [
        {"role": ("user", "assistant")[index % 2], "content": turn} for index, turn in enumerate(turns)
    ]
    return tokenizer.apply_chat_template(
        messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
    )
