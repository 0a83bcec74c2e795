"""Parsing of user-written YAML, with size and duplicate-key validation."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import yaml

from courtside_core.errors import InputError

# Counted with all aliases expanded, because a few lines of aliases can expand to billions of values.
MAX_YAML_VALUES = 100_000


def parse_yaml(text: str, source: object) -> Any:
    """Parse `text`, which may be JSON or be indented with tabs. `source` names it in error messages."""
    root = compose_yaml(text.expandtabs(), source)
    with _wrap_yaml_errors(source):
        return root and yaml.SafeLoader("").construct_document(root)


def compose_yaml(text: str | bytes, source: object) -> yaml.Node | None:
    """Return the root node of `text`. A duplicate key raises `InputError`; PyYAML would keep the last."""
    with _wrap_yaml_errors(source):
        _validate_nodes(root := yaml.compose(text, yaml.SafeLoader))
    return root


@contextmanager
def _wrap_yaml_errors(source: object) -> Iterator[None]:
    try:
        yield
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{source} is not valid YAML: {cause}. Correct it.") from error


def _validate_nodes(root: yaml.Node | None) -> None:
    nodes = [root]
    for node in nodes:  # Breadth-first: children are appended during iteration.
        if isinstance(node, yaml.SequenceNode):
            nodes += node.value
        elif isinstance(node, yaml.MappingNode):
            names = set()
            for key, value in node.value:
                if not isinstance(key, yaml.ScalarNode) or key.value in names:
                    raise ValueError(
                        f"the key on line {key.start_mark.line + 1} is repeated, or is not a scalar"
                    )
                names.add(key.value)
                nodes.append(value)
        if len(nodes) > MAX_YAML_VALUES:
            raise ValueError(f"it has more than {MAX_YAML_VALUES:,} values, the limit")
