"""Parsers for hit lists: plain tables, and the tags that Dartfish and Sportscode export."""
