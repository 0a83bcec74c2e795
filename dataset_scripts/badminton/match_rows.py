"""The rows that every badminton reader returns for one match, with the columns of `schema.py`."""

from dataclasses import dataclass, field

from courtside_core.shot_labels import SERVES
from dataset_scripts.rows import DatasetRow

MISSING_VIDEO_NOTE = "videos absent, so times come from the stated frame rate"


@dataclass
class MatchRows:
    """One match's rows. `source`, `match`, `discipline` and the match's `video` are added to each."""

    match: DatasetRow
    shots: list[DatasetRow] = field(default_factory=list)
    rallies: list[DatasetRow] = field(default_factory=list)
    segments: list[DatasetRow] = field(default_factory=list)
    events: list[DatasetRow] = field(default_factory=list)

    def add_rally(self, rally: DatasetRow, shots: list[DatasetRow]) -> None:
        """Add `rally` and its chronological `shots`, and set the derived columns of both."""
        first_type = shots[0].get("shot_type") if shots else None
        starts_with_serve = first_type and first_type in SERVES
        self.rallies.append(rally | {"shot_count": len(shots), "starts_with_serve": starts_with_serve})
        for shot in shots:
            shot |= {"game": rally.get("game"), "rally": rally["rally"], "last_shot": shot is shots[-1]}
            shot["rally_winner"] = rally.get("winner")
        self.shots += shots
