"""Between NumPy arrays and tensors as (element type, shape, elements)."""

from __future__ import annotations

import math
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, NDArray

Elements = tuple[str, list[int], bytes | list[str]]

# Where ONNX's name is not NumPy's.
_NUMPY_NAMES = {
    "float": "float32",
    "double": "float64",
    "float8e4m3fn": "float8_e4m3fn",
    "float8e4m3fnuz": "float8_e4m3fnuz",
    "float8e5m2": "float8_e5m2",
    "float8e5m2fnuz": "float8_e5m2fnuz",
    "float8e8m0": "float8_e8m0fnu",
    "float4e2m1": "float4_e2m1fn",
}
_ONNX_NAMES = {numpy_name: name for name, numpy_name in _NUMPY_NAMES.items()}
# ONNX packs these, and NumPy gives each element a byte.
_BITS = {"int4": 4, "uint4": 4, "float4e2m1": 4, "int2": 2, "uint2": 2}


def to_array(elements: Elements) -> NDArray[Any]:
    name, shape, content = elements
    if isinstance(content, list):
        return np.array(content, dtype=object).reshape(shape)
    numpy_name = _NUMPY_NAMES.get(name, name)
    dtype = np.dtype(getattr(ml_dtypes, numpy_name, numpy_name))
    if bits := _BITS.get(name):
        shifts = np.arange(0, 8, bits, dtype=np.uint8)
        codes = (np.frombuffer(content, np.uint8)[:, None] >> shifts) & np.uint8(2**bits - 1)
        content = codes.ravel()[: math.prod(shape)].tobytes()
    return np.frombuffer(content, dtype).reshape(shape)


def to_elements(values: ArrayLike) -> Elements:
    array = np.asarray(values)
    if array.dtype.kind in "OSU":
        return "string", list(array.shape), array.ravel().tolist()
    name = _ONNX_NAMES.get(array.dtype.name, array.dtype.name)
    content = array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
    if bits := _BITS.get(name):
        codes = np.unpackbits(np.frombuffer(content, np.uint8)[:, None], 1, bits, "little")
        content = np.packbits(codes, bitorder="little").tobytes()
    return name, list(array.shape), content
