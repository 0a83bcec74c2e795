"""Parsing of a log row's description, in the wording of any supported provider.

Facts are derived from the description, because it is the only column that every export format preserves.
"""

from .actions import ParsedDescription
from .parser import PROVIDERS, parse_description

__all__ = ["PROVIDERS", "ParsedDescription", "parse_description"]
