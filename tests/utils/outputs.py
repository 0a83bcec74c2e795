"""A writer for output files that simulate the result of a previous run."""

from courtside_core.writers.validation import replace_output


def write_previous_output(path, content=b"earlier"):
    """Write `content` to `path` with its checksum, as a finished run does."""
    path.unlink(missing_ok=True)
    (temporary_path := path.with_name("earlier.tmp")).write_bytes(content)
    replace_output(temporary_path, path)
