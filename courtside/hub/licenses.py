"""Licenses and citations of the datasets and pretrained models that weights derive from."""

from collections.abc import Sequence
from dataclasses import dataclass

UNKNOWN_LICENSE = "unknown"
PROJECT_LICENSE = "apache-2.0"
_NON_COMMERCIAL = "cc-by-nc-4.0"
_PERMISSIVE = {PROJECT_LICENSE, "mit", "bsd", "bsd-2-clause", "bsd-3-clause", "cc0-1.0", "cc-by-4.0"}


@dataclass(frozen=True)
class Citation:
    """A publication to cite."""

    key: str
    title: str
    url: str

    def format_bibtex(self) -> str:
        title = self.title.replace("_", r"\_")
        return f"@misc{{{self.key},\n  title = {{{{{title}}}}},\n  url = {{{self.url}}}\n}}"


BFMD = Citation(
    "bfmd",
    "BFMD: A Full-Match Badminton Dense Dataset for Dense Shot Captioning",
    "https://github.com/Ning-D/BFMD",
)
NBA_STREAMING = Citation(
    "nba_streaming",
    "NBA_Streaming: A Large-Scale Benchmark for Fine-Grained Basketball Commentary Generation in "
    "Continuous Streams",
    "https://arxiv.org/abs/2608.09200",
)
_FINEBADMINTON = Citation(
    "finebadminton",
    "FineBadminton: A Multi-Level Dataset for Fine-Grained Badminton Video Understanding",
    "https://github.com/iLearn-Lab/MM25-FineBadminton",
)
_SHUTTLESET = Citation(
    "shuttleset", "ShuttleSet and ShuttleSet22", "https://github.com/wywyWang/CoachAI-Projects"
)


@dataclass(frozen=True)
class LicenseInfo:
    """One source of a model. `license` is the license that derived weights inherit, or None if unknown."""

    title: str
    license: str | None
    note: str = ""
    citations: tuple[Citation, ...] = ()


_BROADCAST_NOTE = "Learnt from broadcasts that belong to their rights holders, such as the BWF."
DATASET_LICENSES = {
    "bfmd": LicenseInfo("BFMD", "other", "For non-commercial research only.", (BFMD,)),
    "bundled": LicenseInfo(
        "ShuttleSet22, FineBadminton and AI CUP 2023",
        _NON_COMMERCIAL,
        _BROADCAST_NOTE,
        (_SHUTTLESET, _FINEBADMINTON),
    ),
    "finebadminton": LicenseInfo("FineBadminton", _NON_COMMERCIAL, _BROADCAST_NOTE, (_FINEBADMINTON,)),
    "nba-pbp": LicenseInfo(
        "NBA play-by-play", "other", "The NBA's terms of use apply: non-commercial use.", (NBA_STREAMING,)
    ),
    "nba-streaming": LicenseInfo(
        "NBA_Streaming", _NON_COMMERCIAL, "The footage is the NBA's.", (NBA_STREAMING,)
    ),
    "rendered": LicenseInfo(
        "Rendered video", PROJECT_LICENSE, "Made by `courtside render`; nothing in it is real."
    ),
    "rendered-log": LicenseInfo(
        "Rendered video of logged plays", "other", "The log's terms apply: for the NBA's, non-commercial use."
    ),
    "shuttleset": LicenseInfo("ShuttleSet", "mit", citations=(_SHUTTLESET,)),
}
BUNDLED_WEIGHTS_LICENSE = LicenseInfo(
    "Courtside's bundled weights", _NON_COMMERCIAL, _BROADCAST_NOTE, DATASET_LICENSES["bundled"].citations
)
NOT_REDISTRIBUTABLE = {
    "bfmd": "BFMD's annotations are for non-commercial research and may not be redistributed, and this "
    "dataset is a conversion of them.",
    "bundled": "This dataset is for rebuilding the bundled models only, and may not be redistributed.",
}


def resolve_license(sources: Sequence[LicenseInfo], requested_license: str | None) -> str:
    """Return the Hub id of the license that satisfies all `sources`.

    `requested_license` covers sources with an unknown license. It can add a restriction but not remove one.
    """
    licenses = {source.license for source in sources}
    if restrictive_licenses := sorted({*filter(None, [*licenses, requested_license])} - _PERMISSIVE):
        return restrictive_licenses[0] if len(restrictive_licenses) == 1 else "other"
    return requested_license or (UNKNOWN_LICENSE if None in licenses else PROJECT_LICENSE)


def is_non_commercial(source: LicenseInfo) -> bool:
    return "-nc" in (source.license or "") or "non-commercial" in source.note


def format_citations(citations: Sequence[Citation]) -> str:
    """Return the card's citation section, or an empty string if there are no `citations`."""
    entries = "\n\n".join(citation.format_bibtex() for citation in dict.fromkeys(citations))
    return entries and f"## Citation\n\n```bibtex\n{entries}\n```"
