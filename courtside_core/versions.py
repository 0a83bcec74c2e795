"""The version of every stored format. Increment one only together with a migration."""

from .errors import FormatVersionError

FORMAT_VERSIONS = {
    "adapter": 1,
    "audit": 1,
    "clock": 1,
    "dataset": 1,
    "expander": 1,
    "feature cache": 1,
    "model": 1,
    "predictions": 1,
    "push": 1,
    "records": 1,
    "report tables": 1,
    "scores": 1,
    "tactics": 1,
    "training run": 1,
}


def validate_format_version(format_name: str, version: object, source: object) -> None:
    """Raise `FormatVersionError`, naming `source`, unless this release reads `version` of `format_name`."""
    current_version = FORMAT_VERSIONS[format_name]
    if not isinstance(version, int) or version < 1:
        raise FormatVersionError(
            f"{source} has {format_name} format version {version!r}; expected an integer from 1 to "
            f"{current_version}. The file was edited or damaged: write it again."
        )
    if version > current_version:
        raise FormatVersionError(
            f"{source} has {format_name} format version {version}, but this release of Courtside reads up to "
            f"version {current_version}. Upgrade Courtside."
        )
