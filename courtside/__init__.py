"""Courtside turns sports video into timed text. This module imports nothing, so the CLI starts fast."""

__version__ = "0.1.0"
