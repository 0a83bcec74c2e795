"""Conversion of rows (dicts whose values may be NumPy arrays) to Arrow tables and to hashable bytes."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from courtside_core.errors import InputError

DatasetRow = dict[str, Any]


def build_arrow_table(rows: Sequence[DatasetRow], schema: pa.Schema) -> pa.Table:
    """Build a table of `rows` with `schema`. A missing key becomes null."""
    columns = [_build_column([row.get(field.name) for row in rows], field) for field in schema]
    return pa.Table.from_arrays(columns, schema=schema)


def _build_column(values: list[Any], field: pa.Field) -> pa.Array:
    if all(value is None for value in values):
        return pa.nulls(len(values), field.type)
    if any(isinstance(value, np.ndarray) for value in values):
        return _build_array_column(values, field.type)
    try:
        return pa.array(values, field.type)
    except (pa.ArrowInvalid, OverflowError, UnicodeError) as error:
        raise InputError(f"A value of {field.name} is out of range ({error}). Correct it.") from error


def _build_array_column(arrays: list[np.ndarray | None], column_type: pa.ListType) -> pa.Array:
    """Build a list column from `arrays` that differ only in their first dimension, without boxing values."""
    offsets = np.cumsum([0, *(0 if array is None else len(array) for array in arrays)], dtype=np.int32)
    items = _build_nested_array(
        np.concatenate([array for array in arrays if array is not None]), column_type.value_type
    )
    null_mask = pa.array([array is None for array in arrays])
    return pa.ListArray.from_arrays(offsets, items, type=column_type, mask=null_mask)


def _build_nested_array(values: np.ndarray, item_type: pa.DataType) -> pa.Array:
    if isinstance(item_type, pa.ExtensionType):
        return item_type.wrap_array(_build_nested_array(values, item_type.storage_type))
    if values.ndim == 1:
        return pa.array(values, item_type)
    list_count, list_length, *item_shape = values.shape
    items = _build_nested_array(values.reshape(list_count * list_length, *item_shape), item_type.value_type)
    return pa.ListArray.from_arrays(
        np.arange(list_count + 1, dtype=np.int32) * list_length, items, type=item_type
    )


def iter_content_bytes(rows: Sequence[DatasetRow], columns: Sequence[str]) -> Iterator[bytes]:
    """Yield bytes that depend only on the values. Parquet bytes also depend on the Arrow version."""
    for row in rows:
        values = {name: row[name] for name in columns if row.get(name) is not None}
        yield msgspec.json.encode(values, enc_hook=lambda value: value.shape or value.item())
        yield from (value.tobytes() for value in values.values() if isinstance(value, np.ndarray))
