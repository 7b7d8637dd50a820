"""Python's and NumPy's objects, as compiled code sees them. Each is given by its ``id``.

Asking an array for its address costs Python a microsecond, more than the update of a small
tensor. So compiled code reads the arrays' C structs, whose layout NumPy 2's ABI fixes, and calls
Python's C API for the rest. It holds the GIL while it does.
"""

from typing import Any

import numpy as np
from numba import types

from impl.engine.compiled.machine import pointer

_HEAD = object.__basicsize__
_TYPE = _HEAD - 8
_DATA, _NDIM, _SHAPE, _DTYPE, _FLAGS = (_HEAD + offset for offset in (0, 8, 16, 40, 48))
C_ORDER, F_ORDER, ALIGNED, WRITEABLE = 0x1, 0x2, 0x100, 0x400

_word = types.int64
list_item = types.ExternalFunction("PyList_GetItem", _word(_word, _word))
list_size = types.ExternalFunction("PyList_Size", _word(_word))
list_append = types.ExternalFunction("PyList_Append", types.int32(_word, _word))
tuple_item = types.ExternalFunction("PyTuple_GetItem", _word(_word, _word))
tuple_size = types.ExternalFunction("PyTuple_Size", _word(_word))
dict_item = types.ExternalFunction("PyDict_GetItem", _word(_word, _word))
dict_size = types.ExternalFunction("PyDict_Size", _word(_word))
dict_next = types.ExternalFunction("PyDict_Next", types.int32(_word, _word, _word, _word))
set_dict_item = types.ExternalFunction("PyDict_SetItem", types.int32(_word, _word, _word))
float_value = types.ExternalFunction("PyFloat_AsDouble", types.float64(_word))
new_float = types.ExternalFunction("PyFloat_FromDouble", _word(types.float64))
call_with = types.ExternalFunction("PyObject_CallOneArg", _word(_word, _word))
let_go = types.ExternalFunction("Py_DecRef", types.void(_word))
clear_error = types.ExternalFunction("PyErr_Clear", types.void())
release_gil = types.ExternalFunction("PyEval_SaveThread", _word())
take_gil = types.ExternalFunction("PyEval_RestoreThread", types.void(_word))


def _field(address: int) -> Any:
    return pointer(address, np.int64)[0]


def _int_field(address: int) -> Any:
    return pointer(address, np.int32)[0]


def type_of(value: int) -> Any:
    return _field(value + _TYPE)


def data_of(array: int) -> Any:
    return _field(array + _DATA)


def flags_of(array: int) -> Any:
    return _int_field(array + _FLAGS)


def ndim_of(array: int) -> Any:
    return _int_field(array + _NDIM)


def length_of(array: int, axis: int) -> Any:
    return _field(_field(array + _SHAPE) + 8 * axis)


def has_dtype(array: int, dtype: int) -> Any:
    """Equal dtypes need not be one object. One word holds their kind, type and byte order."""
    return _int_field(_field(array + _DTYPE) + _HEAD + 8) == _int_field(dtype + _HEAD + 8)
