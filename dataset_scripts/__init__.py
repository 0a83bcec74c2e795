"""Readers for source annotations, and converters to directories that `load_dataset` opens."""
