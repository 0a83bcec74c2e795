"""Grouping of source names by match, so that no match is in two splits."""

import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping

from courtside_core.errors import InputError

logger = logging.getLogger(__name__)

GROUP_BY_CHOICES = ("name", "stem")

# A suffix that identifies a part of a match (`final_game2`) or a copy (`final (1)`).
_PART_WORDS = {"match": "game|set|part|rally|clip", "game": "part|clip"}
_PART_OR_COPY_SUFFIX = r"(?i)(?<=\S)(?:[ _.-]{1,3}(?:(?:%s)[ _-]?\d+|copy(?: \d+)?)| \(\d\))+$"

# These patterns apply to the output of `_tokenize_name`.
_INDEX = (
    r"\d+(?: (?:st|nd|rd|th))?|[a-z]|ii|iii|iv|one|two|three|four|five|first|second|third|fourth|fifth|last"
)
_PART_LABEL = (
    r"[cghpqrsv]|gm|pt|ot|qtr|cam|camera|angle|view|game|set|part|rally|clip|half|quarter|period|segment|seg"
    r"|take|chapter|video|vid"
)
_VARIANT = r"start|end|left|right|front|back|side|copy|highlights?|edit(?:ed)?|trim(?:med)?|\d{3,4} p"
_LABELED_INDEX = rf"(?:{_PART_LABEL}) (?:{_INDEX})|(?:{_INDEX}) (?:half|game|set|part|quarter)|{_VARIANT}"


def group_names(
    names: Collection[str], unit: str, group_by: str | None, names_are_ids: bool
) -> dict[str, str]:
    """Map each of `names` to its group. `unit` is `match` or `game`.

    See `SplitOptions` for `group_by`, and `split_matches` for `names_are_ids`.
    """
    if group_by == "name":
        return {name: name for name in names}
    if group_by == "stem":
        return {name: get_stem(name, unit, names_are_ids) for name in names}
    groups = {name: _strip_part_suffix(name, unit) for name in names}
    largest_group = max(_group_by_key(names, groups.__getitem__), key=len, default=[])
    if len(largest_group) > 1:
        logger.warning(
            f"Names such as {', '.join(largest_group[:3])} are grouped as one {unit} and assigned to one "
            "split. If they are not, pass --group-by name."
        )
    return groups


def validate_grouping(
    splits: Mapping[str, str], explicit_names: Collection[str], unit: str, names_are_ids: bool
) -> None:
    """Raise `InputError` if names with one stem have different `splits`, unless all are `explicit_names`."""
    for names in _group_by_key(splits, lambda name: get_stem(name, unit, names_are_ids)):
        name_by_split = {splits[name]: name for name in reversed(names)}
        if len(name_by_split) > 1 and not set(names) <= set(explicit_names):
            first_name, second_name, *_ = sorted(name_by_split.values())
            raise InputError(
                f"{first_name} and {second_name} may be parts of one {unit}, but would be in the "
                f"{splits[first_name]} and {splits[second_name]} splits. Set the grouping: --group-by stem "
                f"if names that differ only in such an index are one {unit}, --group-by name if every name "
                f"is a separate {unit}, or --split-file with the columns {unit} and split."
            )


def get_stem(name: str, unit: str, names_are_ids: bool) -> str:
    """Remove the tokens that may index a part of a match: `Final_G1` and `final 2nd half` become `final`.

    An index after `unit` (`match-2`) identifies a match, and so does any unlabeled index if `names_are_ids`.
    """
    index_pattern = _LABELED_INDEX if names_are_ids else f"{_LABELED_INDEX}|{_INDEX}"
    pattern = rf"\b(?:((?:match|{unit}) (?:{_INDEX}))|{index_pattern})\b"
    return " ".join(re.sub(pattern, r"\1", _tokenize_name(_strip_part_suffix(name, unit))).split())


def _strip_part_suffix(name: str, unit: str) -> str:
    return re.sub(_PART_OR_COPY_SUFFIX % _PART_WORDS[unit], "", name)


def _tokenize_name(name: str) -> str:
    """Split `name` into space-separated lowercase words and numbers: `finalG1` becomes `final g 1`."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return " ".join(re.findall(r"\d+|[^\W\d_]+", name.casefold()))


def _group_by_key(names: Iterable[str], get_key: Callable[[str], str]) -> list[list[str]]:
    names_by_key = defaultdict(list)
    for name in names:
        names_by_key[get_key(name)].append(name)
    return list(names_by_key.values())
