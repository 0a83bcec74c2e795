"""The location and the splits of the bundled models' source data. Test data is never used for training."""

from dataclasses import dataclass
from pathlib import Path

from courtside_core.errors import InputError
from dataset_scripts.badminton.shuttleset import TEST_MATCHES

# Name prefixes by split. Entire matches are held out; for the test rallies, entire venues are.
_HELD_OUT_PREFIXES = {
    "test": (
        *("00001", "00004", "00029", "00030", "00038"),
        *("0014", "0025", "0028"),
        *TEST_MATCHES,
        *("dpbp_PLAY_5", "nbavision_sample2"),
    ),
    "validation": (
        *("00011", "00023", "00049"),
        *("0012", "0018"),
        *("Busanan", "Kenta_NISHIMOTO", "Viktor_AXELSEN_Lakshya", "Ratchanok_INTANON_WANG"),
        "nohan",
    ),
}


def get_split(name: str) -> str:
    """Return the split of the rally, clip or match `name`."""
    for split, prefixes in _HELD_OUT_PREFIXES.items():
        # A FineBadminton rally has a name like `0014_001`, and a labeled shuttle rally like `00014`.
        if any(
            name.split("_")[0] == prefix if prefix.isdigit() else name.startswith(prefix)
            for prefix in prefixes
        ):
            return split
    return "train"


@dataclass(frozen=True)
class SourceDirectory:
    """The source data directory, with the layout in docs/training.md."""

    root: Path

    def find_files(self, pattern: str, *splits: str) -> list[Path]:
        """Return the sorted files that match the glob `pattern` and belong to one of `splits`."""
        if not (paths := sorted(self.root.glob(pattern))):
            raise InputError(f"{self.root} has no {pattern}. docs/training.md lists the required files.")
        return [path for path in paths if get_split(path.stem) in splits]
