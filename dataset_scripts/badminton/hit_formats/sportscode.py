"""A parser for Sportscode XML timelines, which other tagging tools also export."""

from pathlib import Path
from xml.etree import ElementTree

from courtside_core.errors import InputError
from courtside_core.files import read_bytes
from courtside_core.tables.cells import parse_clock, parse_number
from courtside_core.tables.header import normalize_heading, truncate_text

from .tags import TimelineTag

# A match with 2,500 labeled hits takes about 2 MB in UTF-16.
MAX_XML_BYTES = 30_000_000


class _TreeBuilderWithoutDtd(ElementTree.TreeBuilder):
    def doctype(self, name: str, public_id: str | None, system_id: str | None) -> None:
        """Reject a DTD. Entities are declared only in a DTD, so this prevents entity expansion."""
        raise ValueError("it has a DOCTYPE declaration, which Sportscode does not write")


def read_sportscode_tags(path: Path) -> list[TimelineTag]:
    """Read a tag from each `<instance>`. The XML parser decodes UTF-8, UTF-16 or the declared encoding."""
    content = read_bytes(path, MAX_XML_BYTES)
    try:
        root = ElementTree.fromstring(content, ElementTree.XMLParser(target=_TreeBuilderWithoutDtd()))
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path} cannot be read as XML: {error}. Export the timeline again.") from error
    if (instances := next(root.iter("ALL_INSTANCES"), None)) is None:
        raise InputError(f"{path} has no <ALL_INSTANCES> element. Export the timeline as Sportscode XML.")
    return [
        _build_tag(instance, f"{path}, instance {instance_number}")
        for instance_number, instance in enumerate(instances.iterfind("instance"), 1)
    ]


def _build_tag(instance: ElementTree.Element, location: str) -> TimelineTag:
    labels = tuple(
        (normalize_heading(_get_text(label, "group")), text)
        for label in instance.iterfind("label")
        if (text := _get_text(label, "text"))
    )
    start_s = _parse_time_s(instance, "start", location)
    end_s = _parse_time_s(instance, "end", location) if _get_text(instance, "end") else start_s
    return TimelineTag(location, _get_text(instance, "code"), start_s, end_s, labels)


def _get_text(element: ElementTree.Element, child_name: str) -> str:
    return " ".join(element.findtext(child_name, "").split())


def _parse_time_s(instance: ElementTree.Element, child_name: str, location: str) -> float:
    text = _get_text(instance, child_name)
    if (time_s := parse_clock(text) if ":" in text else parse_number(text)) is None:
        raise InputError(
            f"{location}: <{child_name}> is {truncate_text(text)!r}; expected seconds such as 83.5."
            " Correct it."
        )
    return time_s
