"""Decoding of Stage II's logits into consistent facts with confident player names."""

import logging
from collections import Counter
from dataclasses import replace

from torch import Tensor

from modeling_nbastream.configuration_nbastream import NbaStreamConfig
from modeling_nbastream.facts import ATTRIBUTE_VALUES, EVENT_TYPES, ROLES, Facts, Play
from modeling_nbastream.layers.semantics import SemanticsOutput
from modeling_nbastream.text.player_names import abbreviate_name
from modeling_nbastream.text.roster import Roster

logger = logging.getLogger(__name__)

# Relative weight of players who are not on the roster. With 0, a roster from another game would assign its
# most similar player to every event.
_OFF_ROSTER_WEIGHT = 0.1
_OFF_ROSTER_WARNING_COUNT = 8


class EventDecoder:
    """Decodes facts. With a `roster`, it names only the roster's players, in the roster's spelling."""

    def __init__(self, config: NbaStreamConfig, roster: Roster | None = None) -> None:
        self.config = config
        self.names = dict(enumerate(config.players))
        game_names = set(config.players)
        if roster is not None and roster.entries:
            self.names = {
                index: entry.name
                for index, (status, entry) in enumerate(map(roster.match_name, config.players))
                if entry and status == "known"
            }
            game_names = {entry.name for entry in roster.entries}
            if config.players and not self.names:
                logger.warning(
                    "The model was trained on none of the roster's players; player names will be omitted."
                )
        self._unknown_player_count = len(game_names - set(self.names.values()))
        self._off_roster_count = 0
        self._abbreviation_counts = Counter(map(abbreviate_name, game_names))

    def get_display_name(self, name: str) -> str:
        """Return `name` abbreviated as in the captions (`K. Durant`), unless that is ambiguous."""
        return name if self._abbreviation_counts[abbreviate_name(name)] > 1 else abbreviate_name(name)

    def __call__(self, output: SemanticsOutput, row: int) -> tuple[Facts, float]:
        """Return the facts of window `row` of a batch, and the probability of their event type."""
        assert output.event_logits is not None and output.role_logits is not None
        confidence, type_index = output.event_logits[row].softmax(-1).max(-1)
        event_type = EVENT_TYPES[int(type_index)]
        attributes = [
            values[int(logits[row].argmax())]
            for values, logits in zip(ATTRIBUTE_VALUES.values(), output.attribute_logits or (), strict=False)
        ]
        names = {}
        if output.identity_logits is not None and self.names:
            probabilities = output.identity_logits[row].softmax(-1).cpu()
            names = self._decode_names(probabilities)
            if self._off_roster_count < _OFF_ROSTER_WARNING_COUNT:
                self._check_roster(probabilities[int(output.role_logits[row].argmax())])
        if output.role_logits[row, ROLES.index("assister")] > 0:
            names.setdefault("assister", None)
        else:
            names.pop("assister", None)
        action = (
            None
            if output.action_logits is None
            else self._decode_action(output.action_logits[row], event_type)
        )
        facts = Facts.from_labels(event_type, action, attributes, names)
        return Facts(tuple(map(_remove_self_references, facts.plays))), float(confidence)

    def _decode_action(self, logits: Tensor, event_type: str) -> str | None:
        scores = dict(zip(self.config.actions, logits.tolist(), strict=True))
        valid_actions = (self.config.actions_of_type or {}).get(event_type, [])
        return max(valid_actions, key=scores.__getitem__, default=None)

    def _decode_names(self, probabilities: Tensor) -> dict[str, str | None]:
        """Return each role's name, or None if it is not confident, from `probabilities` (roles, players)."""
        roster_probabilities = probabilities[:, list(self.names)]
        roster_total = roster_probabilities.sum(-1, keepdim=True)
        roster_probabilities = roster_probabilities / (roster_total + _OFF_ROSTER_WEIGHT * (1 - roster_total))
        # Reserve probability for the roster's players who are not in the model's vocabulary.
        roster_probabilities = (
            roster_probabilities * len(self.names) / (len(self.names) + self._unknown_player_count)
        )
        confidences, indices = roster_probabilities.max(-1)
        names, threshold = list(self.names.values()), self.config.identity_threshold
        return {
            role: names[index] if confidence >= threshold else None
            for role, index, confidence in zip(ROLES, indices.tolist(), confidences, strict=True)
        }

    def _check_roster(self, probabilities: Tensor) -> None:
        """Warn once if consecutive events confidently identify a player who is not on the roster."""
        # A diffuse distribution over a large vocabulary has a low total even for the correct roster.
        if probabilities.max() < self.config.identity_threshold:
            return
        is_off_roster = probabilities[list(self.names)].sum() < _OFF_ROSTER_WEIGHT
        self._off_roster_count = self._off_roster_count + 1 if is_off_roster else 0
        if self._off_roster_count == _OFF_ROSTER_WARNING_COUNT:
            logger.warning(
                "The model identified a player who is not on the roster in %d consecutive events. "
                "Check that the roster matches the game.",
                _OFF_ROSTER_WARNING_COUNT,
            )


def _remove_self_references(play: Play) -> Play:
    """Clear `play.teammate` and `play.opponent` if they equal `play.player`."""
    teammate, opponent = (None if name == play.player else name for name in (play.teammate, play.opponent))
    return replace(play, teammate=teammate, opponent=opponent)
