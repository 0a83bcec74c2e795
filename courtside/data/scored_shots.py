"""Selection of the shots to score in a split: the captioned shots of one discipline."""

from dataclasses import dataclass, fields

import datasets

from courtside_core.errors import InputError
from dataset_scripts.folder import ConvertedDataset

DISCIPLINES = ("singles", "doubles", "all")


@dataclass(frozen=True)
class LabeledShot:
    """The columns of a dataset row that scoring needs."""

    shot_id: str
    match: str
    discipline: str
    video: str | None
    frame: int
    game: int | None
    rally: int | None
    shot_type: str | None
    caption: str

    @property
    def rally_key(self) -> object:
        """A key that is equal for all shots of one rally, and unique for a shot outside any rally."""
        return self.shot_id if self.rally is None else (self.match, self.video, self.game, self.rally)


@dataclass(frozen=True)
class ScoredShots:
    """`rows` and `shots` are the same shots in the same order; `excluded_shots` is the rest of the split."""

    split: str
    rows: datasets.Dataset
    shots: list[LabeledShot]
    excluded_shots: list[LabeledShot]


def select_shots(dataset: ConvertedDataset, split: str, discipline: str) -> ScoredShots:
    """Return the captioned shots of `split` and `discipline`. Raise `InputError` if there are none."""
    if discipline not in DISCIPLINES:
        raise InputError(f"discipline is {discipline!r}; choose one of {', '.join(DISCIPLINES)}.")
    rows = dataset.load("shots", split)
    columns = rows.select_columns([field.name for field in fields(LabeledShot)])
    shots = [LabeledShot(**{**row, "caption": (row["caption"] or "").strip()}) for row in columns.to_list()]
    is_scored = [bool(shot.caption) and discipline in (shot.discipline, "all") for shot in shots]
    if not any(is_scored):
        raise InputError(
            f"The {split} split of {dataset.path} has {len(shots)} shots, but none of the discipline "
            f"{discipline!r} with a caption. Choose another discipline, or a dataset with captions."
        )
    indices = [index for index, is_selected in enumerate(is_scored) if is_selected]
    return ScoredShots(
        split,
        rows.select(indices),
        [shots[index] for index in indices],
        [shot for shot, is_selected in zip(shots, is_scored, strict=True) if not is_selected],
    )
