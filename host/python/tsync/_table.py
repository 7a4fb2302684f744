"""Columns as a pandas table, with no loop over rows."""

from typing import Any, cast

import numpy
import pandas

from tsync import _native


def _to_array(column: _native.Column) -> Any:
    values = numpy.asarray(memoryview(cast(bytes, column)), dtype=numpy.int64)
    missing = numpy.asarray(column.missing, dtype=numpy.uint8).view(bool)
    if column.is_text:
        return pandas.Categorical(column.labels).take(numpy.where(missing, -1, values), allow_fill=True)
    # Only what needs the 64th bit is unsigned, so that subtracting gives no surprise.
    if column.is_unsigned and (values < 0).any():
        values = values.view(numpy.uint64)
    return pandas.arrays.IntegerArray(values, missing) if missing.any() else values


def to_frame(columns: list[_native.Column]) -> pandas.DataFrame:
    return pandas.DataFrame({column.name: _to_array(column) for column in columns}, copy=False)
