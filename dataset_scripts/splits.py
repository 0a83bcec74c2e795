"""Assignment of matches, games or individual shots to the train, validation and test splits."""

import difflib
import hashlib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from courtside_core.errors import InputError
from courtside_core.files import PathLike
from courtside_core.tables.reader import read_table

from .match_groups import GROUP_BY_CHOICES, group_names, validate_grouping

SPLITS = ("train", "validation", "test")
SKIP = "skip"
# The held-out fractions in the BFMD and NBA_Streaming papers. The remainder is the train split.
_HELD_OUT_FRACTIONS = {"test": 0.1, "validation": 0.2}
_HELD_OUT_GAME_FRACTIONS = {"test": 16 / 152, "validation": 15 / 152}
_NAME_COLUMNS = {"match": ("match", "match_name", "video"), "game": ("game", "game_id", "match")}
_FILE_SUFFIX = re.compile(r"\.(?:json|mp4|m4v|mov|mkv|webm|avi)$")
_SPLIT_ALIASES = {name: name for name in (*SPLITS, SKIP)} | {
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "dev": "validation",
    "testing": "test",
}


@dataclass(frozen=True)
class SplitOptions:
    """Options for splitting a dataset.

    Attributes:
        by: `match`, `shot` for the BFMD paper's random split, or `game` for basketball.
        seed: The seed of the random assignment.
        file: A table with the columns `match` (or `game`) and `split`.
        test: The test matches. Any unique substring of a name identifies a match.
        validation: The validation matches, identified like `test`.
        group_by: `name` if every name is a separate match, or `stem` if names that differ only in an index
            (`final_g1`, `final_g2`) are one match.
    """

    by: str = "match"
    seed: int = 0
    file: PathLike | None = None
    test: Sequence[str] = ()
    validation: Sequence[str] = ()
    group_by: str | None = None

    def __post_init__(self) -> None:
        if self.group_by not in (None, *GROUP_BY_CHOICES):
            raise InputError(f"group_by is {self.group_by!r}; expected 'name' or 'stem'.")
        if self.group_by and (self.by == "shot" or self.file is not None):
            raise InputError("--group-by has no effect with --split-by shot or --split-file. Use only one.")
        if self.by not in ("match", "shot", "game"):
            raise InputError(f"by is {self.by!r}; expected 'match', 'shot' or 'game'.")
        if sum([self.by == "shot", self.file is not None, bool(self.test or self.validation)]) > 1:
            raise InputError(
                "--split-by shot, --split-file and --test/--validation are mutually exclusive. Use only one."
            )

    @property
    def method(self) -> str:
        if self.by == "shot":
            return f"by shot, seed {self.seed}"
        return f"by {self.by}, from a split file" if self.file else f"by {self.by}, seed {self.seed}"


@dataclass(frozen=True)
class DefaultSplit:
    """The matches that a source holds out by default.

    With `fill_to_fraction`, random matches are added until each split has its held-out fraction.
    """

    test: Collection[str] = ()
    validation: Collection[str] = ()
    fill_to_fraction: bool = False


def split_matches(
    groups: Mapping[str, str],
    options: SplitOptions,
    default_split: DefaultSplit | None = None,
    names_are_ids: bool = True,
) -> dict[str, str]:
    """Map each match to its split.

    Parts and copies of one match stay in one split, to prevent leakage from train to test.

    Args:
        groups: Maps each match to its stratum. A stratum of three or more matches is in every split.
        options: The user's split options.
        default_split: The held-out matches for the splits that `options` does not specify.
        names_are_ids: False if the names are video file names, any of which may be a clip of a match.

    Raises:
        InputError: The grouping of the names is ambiguous, and `options` does not specify it.
    """
    if options.file is not None:
        return read_split_file(options.file, groups, options.by)
    default_split = default_split or DefaultSplit()
    explicit_splits: dict[str, str] = {}
    for split, names in (("test", options.test), ("validation", options.validation)):
        for name in [names] if isinstance(names, str) else names:
            _assign_split(
                explicit_splits, _resolve_match_name(name, groups, f"--{split}"), split, f"--{split}"
            )
    fixed_splits = set(explicit_splits.values())
    for split, defaults in (("test", default_split.test), ("validation", default_split.validation)):
        if split not in fixed_splits and (
            default_matches := groups.keys() & set(defaults) - explicit_splits.keys()
        ):
            explicit_splits |= dict.fromkeys(sorted(default_matches), split)
            fixed_splits |= set() if default_split.fill_to_fraction else {split}
    unit = "game" if options.by == "game" else "match"
    parent_matches = group_names(groups, unit, options.group_by, names_are_ids)
    assignments = {parent_matches[name]: split for name, split in reversed(explicit_splits.items())}
    fractions = _HELD_OUT_GAME_FRACTIONS if options.by == "game" else _HELD_OUT_FRACTIONS
    for group in sorted(set(groups.values())):
        members = _shuffle_names(
            {parent_matches[name] for name in groups if groups[name] == group}, options.seed
        )
        _sample_held_out_matches(
            members,
            assignments,
            {split: fraction for split, fraction in fractions.items() if split not in fixed_splits},
        )
    splits = {
        name: explicit_splits.get(name) or assignments.get(parent_matches[name], "train") for name in groups
    }
    # A split by shot puts each match in every split by design.
    if options.group_by is None and options.by != "shot":
        validate_grouping(splits, explicit_splits, unit, names_are_ids)
    return splits


def _resolve_match_name(name: str, matches: Collection[str], location: str) -> str:
    """Find `name` in `matches` by exact equality, else by normalized equality, else by substring."""
    key = _normalize_name(name)
    candidates = (
        [match for match in matches if match == name]
        or [match for match in matches if key == _normalize_name(match)]
        or [match for match in matches if key in _normalize_name(match)]
    )
    return _get_unique_match(name, candidates, matches, location)


def _sample_held_out_matches(
    members: list[str], assignments: dict[str, str], fractions: Mapping[str, float]
) -> None:
    for split, fraction in fractions.items():
        assigned_count = sum(assignments.get(name) == split for name in members)
        missing_count = max(1, round(fraction * len(members))) - assigned_count
        unassigned_matches = [name for name in members if name not in assignments]
        # The last unassigned match is reserved for the train split.
        assignments |= dict.fromkeys(unassigned_matches[:-1][: max(0, missing_count)], split)


class ShotSplitter:
    """Splits each match's shots at random. Rounding errors carry over, so the totals are 70/20/10."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._split_counts: Counter[str] = Counter()

    def assign_splits(self, shot_ids: Sequence[str]) -> dict[str, str]:
        total_count = self._split_counts.total() + len(shot_ids)
        held_out_splits = [
            split
            for split, fraction in _HELD_OUT_FRACTIONS.items()
            for _ in range(round(fraction * total_count) - self._split_counts[split])
        ]
        splits = dict(
            zip(
                _shuffle_names(shot_ids, self._seed),
                held_out_splits + ["train"] * len(shot_ids),
                strict=False,
            )
        )
        self._split_counts.update(splits.values())
        return splits


def _shuffle_names(names: Iterable[str], seed: int) -> list[str]:
    # Unlike a random generator's, this order is independent of library versions and of the input order.
    return sorted(names, key=lambda name: hashlib.sha256(f"{seed}:{name}".encode()).digest())


def read_split_file(path: PathLike, matches: Collection[str], unit: str = "match") -> dict[str, str]:
    """Map each of `matches` to its split or `SKIP`, from a table with the columns `unit` and `split`."""
    columns, matches_by_key = _NAME_COLUMNS[unit], defaultdict(list)
    for match in matches:
        matches_by_key[_normalize_name(match)].append(match)
    assignments: dict[str, str] = {}
    for row in read_table(path, required=[columns, "split"]):
        name, label = next(filter(None, map(row.text, columns)), None), row.text("split") or ""
        candidates = matches_by_key.get(_normalize_name(name or ""), [])
        # Skips rows such as TOTAL in BFMD's match_index.csv, to which users add the column `split`.
        if not candidates and not label:
            continue
        if not name or label.lower() not in _SPLIT_ALIASES:
            raise InputError(
                f"{row.where}: got {unit} {name or ''!r} and split {label!r}; "
                f"expected a {unit}'s name and one of {', '.join(SPLITS)} or {SKIP}."
            )
        # Unknown games are ignored, so a split file for a season also applies to a subset of its games.
        if candidates or unit != "game":
            match = name if name in candidates else _get_unique_match(name, candidates, matches, row.where)
            _assign_split(assignments, match, _SPLIT_ALIASES[label.lower()], row.where)
    if missing_matches := [name for name in matches if name not in assignments]:
        raise InputError(
            f"{path} has no split for {len(missing_matches)} of the source's "
            f"{'games' if unit == 'game' else 'matches'}, such as {missing_matches[0]!r}. "
            f"Add a row for each; the split `{SKIP}` excludes a {unit}."
        )
    return {name: assignments[name] for name in matches}


def _assign_split(assignments: dict[str, str], match: str, split: str, location: str) -> None:
    if assignments.setdefault(match, split) != split:
        raise InputError(
            f"{location}: {match} is assigned to both {assignments[match]} and {split}. Keep one."
        )


def _normalize_name(name: str) -> str:
    """Normalize case, separators and leading zeros, which users, spreadsheets and file systems change."""
    name = _FILE_SUFFIX.sub("", unicodedata.normalize("NFKC", name).strip().casefold())
    if number_match := re.fullmatch(r"'?(\d+)(?:[.,]0+)?", name):
        return number_match[1].lstrip("0") or "0"
    return re.sub(r"[\W_]+", "_", name)


def _get_unique_match(name: str, candidates: list[str], matches: Collection[str], location: str) -> str:
    if len(candidates) == 1:
        return candidates[0]
    if candidates:
        raise InputError(
            f"{location}: {name!r} is ambiguous between {len(candidates)} matches "
            f"({'; '.join(candidates[:3])}). Specify one."
        )
    similar_names = difflib.get_close_matches(name := name[:300], list(matches), n=3, cutoff=0)
    raise InputError(
        f"{location}: the source has no match {name!r}. Similar names: {'; '.join(similar_names)}."
    )
