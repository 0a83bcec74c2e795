"""A regular-expression grammar of English play-by-play sentences."""

import re
from functools import lru_cache
from typing import NamedTuple

from modeling_nbastream.actions import TURNOVER_VIOLATIONS

# Each name is first replaced by its index in angle brackets. The rules then need not distinguish the period
# of `Jr.` from a sentence end, and captions that differ only in names share a cache entry.
NAME_SLOT_PATTERN = re.compile(r"<(\d+)>")
_MACROS = {
    "WHO": r"(?P<player><\d+>|a player)",
    "MATE": r"(?P<teammate><\d+>|a player)",
    "RIVAL": r"(?P<opponent><\d+>|a player)",
    "REBOUNDER": r"(?P<rebounder><\d+>|a player)",
    "JUMP": r"(?:a )?jump ball(?: between|:)? (?P<player><\d+>|a player) (?:and|vs\.?) "
    r"(?P<opponent><\d+>|a player)",
    "WHAT": r"(?P<what>\w[\w -]*?)",
    "ASSIST": r"(?:[,.]? \(?(?P<assisted>assisted by|(?:with|on|off) an assist (?:from|by)) "
    r"(?P<teammate><\d+>|a player)\)?)?",
    "CAUSE": r"(?: (?:(?:on|with|for|after|due to|by)(?: an?)? |(?=out.of.bounds))(?P<what>\w[\w -]*?))?",
    "LOSS": r"(?: (?:for a )?turnover|,? (?:resulting in a turnover|turning the ball over))?",
    "MAKES": r"(?:(?P<made>makes|hits|sinks|scores|drains)|(?P<missed>misses)|attempts|takes)",
    "CALLED": r"(?:commits|is (?:called|whistled|charged|assessed)(?: for| with)?|receives|picks up)(?! no )",
    "THEIR": r"(?:his|her|their)(?: own)?",
    "CHARGED": r"is (?:(?:called on|charged to) (?:(?P<charged><\d+>)|\w[\w<> -]*?)|called|committed)",
    "GRABS": r"(?:grabs|gets|secures|collects|pulls down) (?:the|an?|(?:his|her|their) own) "
    r"(?P<side>(?:offensive |defensive )?rebound)",
}
_GRAMMAR = (
    ("free_throw", r"WHO MAKES (?:an? |the )?(?P<what>(?:(?:technical|flagrant|clear path) )?free throw"
                   r"(?: [1-3] of [1-3])?)(?: (?:worth|for) (?P<value>two|three|[23]) points)?"),
    ("shot", r"WHO misses an? WHAT,? (?:which is )?(?P<blocked>blocked) by RIVAL"),
    ("shot", r"WHO MAKES (?:(?:an?|the|his|her|their) )?(?!no )WHAT ASSIST"),
    ("shot", r"WHO's? WHAT (?:is|was|gets) (?P<blocked>blocked)(?: by RIVAL)?"),
    ("shot", r"WHO's? WHAT (?:(?:is|was) (?P<made>made|good|successful)|"
             r"(?P<missed>(?:is|was) (?:missed|no good)|misses)) ASSIST"),
    ("block", r"RIVAL (?P<blocked>blocks) WHO's? WHAT"),
    ("block", r"RIVAL (?P<blocked>blocks) (?:an?|the) WHAT(?: (?:by|from|of) WHO)?"),
    ("rebound", r"REBOUNDER GRABS after (?:(?P<self_blocked>blocking)|RIVAL (?P<blocked>blocks)) "
                r"WHO's? WHAT"),
    ("rebound", r"REBOUNDER GRABS(?: (?:after|off|from|following) (?:"
                r"(?P<own>missing (?:THEIR|an?|the)|THEIR(?: missed| (?P<own_blocked>blocked))?)|"
                r"WHO(?:'s?(?: missed| (?P<was_blocked>blocked))?| misses an?)|(?:an?|the)(?: missed)?) "
                r"WHAT(?P<blocked> (?:is|was) blocked(?: by RIVAL)?)?)?"),
    ("steal", r"WHO steals (?:the ball|it)(?: from RIVAL)?(?: (?:on|after|off) an? WHAT)?"),
    ("steal", r"WHO steals a (?P<what>bad pass|lost ball) (?:from|by) RIVAL"),
    ("steal", r"RIVAL's? (?P<what>bad pass|lost ball) is stolen by WHO"),
    ("jump_ball", r"JUMP[,.;:] (?:(?:the )?tip (?:goes )?to|recovered by) MATE"),
    ("jump_ball", r"JUMP(?:[,.;] (?:and |with )?"
                  r"(?:MATE|(?:the )?team|none) (?:recovers|recovering|wins|gets) the (?:tip|ball))?"),
    ("turnover", r"WHO (?:turns (?:the ball|it) over|turns over the ball|commits a turnover) CAUSE"),
    ("turnover", r"WHO loses the ball on a (?P<what>bad pass(?: out.of.bounds)?)"),
    ("turnover", r"WHO (?P<lost>loses the ball)(?: (?P<what>out.of.bounds))? LOSS"),
    ("turnover", r"WHO (?P<what>steps out.of.bounds) LOSS"),
    ("turnover", r"WHO throws the ball (?P<what>out.of.bounds) LOSS"),
    ("turnover", r"WHO (?:throws|makes) a (?P<what>bad pass(?: out.of.bounds)?) LOSS"),
    ("turnover", r"WHO (?P<what>travel)s LOSS"),
    ("turnover", r"WHO CALLED (?:an? )?(?P<what>(?:\w[\w -]*? )?turnover)"),
    ("violation", r"WHO CALLED (?:an? )?(?P<what>(?:\w[\w -]*? )?(?:violation|goaltending)|"
                  r"kicked.ball|delay.of.game|basket interference)"),
    ("foul", r"WHO CALLED (?:an? )?(?P<what>(?:\w[\w -]*? )?(?:foul|technical|charge)(?: type.[12])?)"),
    ("turnover", rf"WHO CALLED (?:an? )?(?P<what>{'|'.join(TURNOVER_VIOLATIONS).replace(' ', '.')}|"
                 r"travel|carrying|illegal (?:screen|assist)|[\w -]*out.of.bounds) LOSS"),
    ("turnover", r"an? (?P<what>(?:\w[\w -]*? )?turnover) CHARGED"),
    ("violation", r"an? (?P<what>(?:\w[\w -]*? )?violation) CHARGED"),
    ("foul", r"an? (?P<what>(?:\w[\w -]*? )?foul) CHARGED"),
)  # fmt: skip
# A name that ends in `Jr.` includes the sentence's period, so a slot may end a sentence.
_SENTENCE_END = r"(?:[.!]++(?: |$)|$|(?<=>) (?=<|a player|jump ball))"
# Fallback terminator: a clause boundary within a sentence. The remainder is parsed as another clause.
_CLAUSE_BREAK = (
    r"(?:[,;]? (?:and|but) |[,;] "
    r"| (?=\(|(?:on|against|after|with|while|during|at|in|from|to|for|over|as|by) ))"
)
_SENTENCE_PATTERN = re.compile(r".+?(?:[.!?](?: |$)|$)")


class ParsedClause(NamedTuple):
    """A clause and its named regex `groups`. `kind` is None if no rule matches."""

    kind: str | None
    text: str
    groups: dict[str, str]


@lru_cache(maxsize=1)
def _compile_rules() -> list[tuple[str, re.Pattern[str]]]:
    def expand_macros(rule: str) -> str:
        # Optional macros include their leading space.
        rule = re.sub(" (?=ASSIST|CAUSE|LOSS)", "", rule)
        return re.sub("|".join(_MACROS), lambda macro: _MACROS[macro[0]], rule)

    # `makes a bad pass` also matches a shot rule, so the other rules take precedence.
    ordered_rules = sorted(_GRAMMAR, key=lambda rule: rule[0] == "shot")
    return [
        (clause_type, re.compile(expand_macros(rule) + terminator, re.IGNORECASE))
        for terminator in (_SENTENCE_END, _CLAUSE_BREAK)
        for clause_type, rule in ordered_rules
    ]


@lru_cache(maxsize=8192)
def parse_clauses(masked_text: str) -> tuple[ParsedClause, ...]:
    """Split `masked_text`, a caption whose names are replaced by slots, into clauses."""
    clauses, position = [], 0
    while sentence := _SENTENCE_PATTERN.match(masked_text, position):
        matches = (
            (clause_type, match)
            for clause_type, rule in _compile_rules()
            if (match := rule.match(masked_text, position))
        )
        clause_type, clause = next(matches, (None, sentence))
        groups = {name: text.lower() for name, text in clause.groupdict().items() if text}
        clauses.append(ParsedClause(clause_type, clause[0].strip(), groups))
        position = clause.end()
    return tuple(clauses)
