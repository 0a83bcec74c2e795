"""Readers for users' CSV and XLSX tables."""

from .reader import read_columns, read_table

__all__ = ["read_columns", "read_table"]
