"""Parsing and merging of recipe YAML.

Scalars are converted here from PyYAML's nodes, because the loaders of PyYAML and OmegaConf follow YAML 1.1,
where `010` is 8, `1:30` is 90 and a directory named `no` is False. The value of a setting that is declared as
a string is never converted. OmegaConf's merge is unsuitable too: it interprets `${...}` and `???` in strings.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import yaml

from courtside.yaml_files import compose_yaml
from courtside_core.errors import InputError
from courtside_core.tables.cells import find_ambiguous_separator, parse_number
from courtside_core.tables.header import normalize_heading

# Size and nesting limits. For comparison, the built-in recipes have at most 1 kB and 4 levels.
MAX_RECIPE_BYTES = 100_000
MAX_RECIPE_DEPTH = 16

# Settings whose values are case-insensitive keywords.
_KEYWORD_SETTINGS = {
    *("task", "schedule", "mixed_precision", "keep", "tracker", "preset", "inputs", "discipline"),
    *("semantic_loss_type", "class_balance_beta"),
}
# The keys below this setting are match names, which are not normalized.
_USER_KEYED_SETTING = "repeats"

# The settings whose declared type is a string or a list of strings. The tasks' settings classes declare them,
# but importing those takes seconds; a test compares them with this set.
STRING_SETTINGS = {
    *("extends", "task", "tracker"),
    *("model.preset", "model.init_from", "model.backbone", "model.tokenizer", "model.language_model"),
    *("model.encoder", "model.generator", "model.ball"),
    *("data.videos", "data.cache_dir", "data.pose_phrases"),
}
_STRING_LIST_SETTINGS = {"data.pose_phrases"}


def parse_recipe(text: bytes | str, source: str, key_path: Sequence[str] = ()) -> Any:
    """Parse `text`: the content of the file `source` or, with `key_path`, the value of that setting."""
    if len(text) > MAX_RECIPE_BYTES:
        raise InputError(f"{source} is larger than {MAX_RECIPE_BYTES // 1000} kB, the limit for a recipe.")
    node: yaml.Node | None
    is_string = ".".join(key_path) in STRING_SETTINGS - _STRING_LIST_SETTINGS
    if is_string and isinstance(text, str) and not re.fullmatch(r"""\s*(|'.*'|".*")\s*""", text):
        # Not parsed as YAML, in which `#`, `: ` and `[` in a path would be syntax.
        node = yaml.ScalarNode("tag:yaml.org,2002:str", text.strip())
    else:
        node = compose_yaml(text, source)
    if node is None and key_path:
        raise InputError(f"{source} has no value. Specify a value, or null for none.")
    return node and _RecipeNodeParser(source, reports_line_numbers=not key_path).parse_node(
        node, tuple(key_path), 0
    )


def split_key(key: str) -> list[str]:
    """Split a dotted `key` into normalized parts: `Model.initFrom` becomes `["model", "init_from"]`."""
    parts: list[str] = []
    for part in key.strip().split("."):
        parts.append(part if parts[-1:] == [_USER_KEYED_SETTING] else normalize_heading(part) or part)
    return parts


def nest_value(parts: list[str], value: Any) -> Any:
    """Return `value` nested under the keys `parts`, outermost first."""
    return {parts[0]: nest_value(parts[1:], value)} if parts else value


def merge_configs(*configs: dict[str, Any]) -> dict[str, Any]:
    """Merge the mappings of `configs` recursively. For any other value, the last config takes precedence."""
    merged_config: dict[str, Any] = {}
    for config in configs:
        for key, value in config.items():
            is_nested = isinstance(value, dict) and isinstance(merged_config.get(key), dict)
            merged_config[key] = merge_configs(merged_config[key], value) if is_nested else value
    return merged_config


def flatten_config(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return the leaves of `values` by dotted key, each prefixed with `prefix`."""
    flat_config: dict[str, Any] = {}
    for key, value in values.items():
        flat_config |= (
            flatten_config(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
        )
    return flat_config


@dataclass
class _RecipeNodeParser:
    """Converts the YAML nodes of `source` to recipe values."""

    source: str
    reports_line_numbers: bool

    def parse_node(self, node: yaml.Node, key_path: tuple[str, ...], depth: int) -> Any:
        if depth > MAX_RECIPE_DEPTH:
            self._raise_error(node, f"it is nested more than {MAX_RECIPE_DEPTH} deep, the limit.")
        if isinstance(node, yaml.MappingNode):
            return self._parse_mapping(node, key_path, depth)
        if isinstance(node, yaml.SequenceNode):
            return [self.parse_node(item, key_path, depth + 1) for item in node.value]
        assert isinstance(node, yaml.ScalarNode)
        value = node.value if node.style else self._parse_unquoted_scalar(node, key_path)
        return (
            value.lower()
            if key_path and key_path[-1] in _KEYWORD_SETTINGS and isinstance(value, str)
            else value
        )

    def _parse_mapping(self, node: yaml.MappingNode, parent: tuple[str, ...], depth: int) -> dict[str, Any]:
        entries = []
        inherited_values: dict[str, Any] = {}
        line_numbers: dict[str, int] = {}
        for key, item in node.value:
            if key.tag == "tag:yaml.org,2002:merge":
                for merged_node in item.value if isinstance(item, yaml.SequenceNode) else [item]:
                    if not isinstance(merged_node, yaml.MappingNode):
                        self._raise_error(key, "expected settings after <<.")
                    inherited_values = self.parse_node(merged_node, parent, depth + 1) | inherited_values
                continue
            parts = [key.value] if parent[-1:] == (_USER_KEYED_SETTING,) else split_key(key.value)
            entry = nest_value(parts, self.parse_node(item, (*parent, *parts), depth + len(parts)))
            for name in dict.fromkeys([".".join(parts), *flatten_config(entry)]):
                if line_number := line_numbers.get(name):
                    self._raise_error(
                        key, f"{name} is already set in line {line_number}. Keep one of the two."
                    )
                line_numbers[name] = key.start_mark.line + 1
            entries.append(entry)
        return inherited_values | merge_configs(*entries)

    def _parse_unquoted_scalar(self, node: yaml.ScalarNode, key_path: tuple[str, ...]) -> Any:
        text, lowercase_text, key = node.value, node.value.lower(), key_path[-1] if key_path else ""
        # A blank, as from an unset shell variable, is not null: a null backbone has random weights.
        if not text:
            self._raise_error(node, f"{key} has no value. Write `{key}: VALUE`, or null for none.")
        if lowercase_text == "none" and key == "ball":
            return lowercase_text
        setting = ".".join(key_path)
        if lowercase_text in ("null", "none", "~") and setting not in _STRING_LIST_SETTINGS:
            return None
        if setting in STRING_SETTINGS:
            return text
        if lowercase_text in yaml.SafeLoader.bool_values:
            return yaml.SafeLoader.bool_values[lowercase_text]
        if re.fullmatch(r"[+-]?\.?(inf|infinity|nan)", lowercase_text):
            self._raise_error(node, f"{key} is {text}; expected a finite number, or null for none.")
        if find_ambiguous_separator(text) == ",":
            interpretations = f"{text.replace(',', '')} or {text.replace(',', '.')}"
            self._raise_error(
                node, f"{key} is {text}, which may mean {interpretations}. Write one, or a list in [ ]."
            )
        if re.fullmatch(r"[+-]?\d[\d_]{0,30}", text):
            return int(text.replace("_", ""))
        return text if (number := parse_number(text)) is None else number

    def _raise_error(self, node: yaml.Node, problem: str) -> NoReturn:
        line = f", line {node.start_mark.line + 1}" if self.reports_line_numbers else ""
        raise InputError(f"{self.source}{line}: {problem}")
