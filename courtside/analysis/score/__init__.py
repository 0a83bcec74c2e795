"""Score inference from shots: per-rally `likelihoods`, decoded over the `states` of the scoring `rules`."""

from .corrections import Correction, read_corrections
from .inference import infer_score, validate_players
from .result import SURE, ScoredMatch, ScoredRally
from .rules import DEFAULT_RULES, Rules

__all__ = [
    "DEFAULT_RULES",
    "SURE",
    "Correction",
    "Rules",
    "ScoredMatch",
    "ScoredRally",
    "infer_score",
    "read_corrections",
    "validate_players",
]
