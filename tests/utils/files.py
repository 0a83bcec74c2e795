from pathlib import Path


def read_directory_files(directory):
    """Return the contents of every file, keyed by its path relative to `directory`."""
    paths = filter(Path.is_file, Path(directory).rglob("*"))
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}
