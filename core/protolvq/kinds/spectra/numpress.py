"""Decodes the three MS-Numpress compressions of mzML (Teleman and others 2014).

The library pynumpress is not used, because a damaged array makes it abort the process.
"""

import struct
import zlib
from collections.abc import Callable
from functools import partial

import numpy as np

from protolvq.dataset.arrays import Floats, Ints

AND_ZLIB = " followed by zlib compression"
"""Ends the name of a compression whose result was compressed again."""

# Two of the formats begin with the factor by which their values were made whole.
_SCALE = struct.Struct(">d")
# An integer has eight hexadecimal digits. It is stored as a head, which counts the
# leading digits that are left out, and then the others, lowest first. Heads up to 8
# count zeros, and 9 to 15 count one to seven digits f.
_DIGITS = 8
_N_STORED = np.array([8, 7, 6, 5, 4, 3, 2, 1, 0, 7, 6, 5, 4, 3, 2, 1], np.uint8)

_Decoder = Callable[[bytes], Floats]


def decode_linear(data: bytes) -> Floats:
    """Decode two plain integers, and then the second differences of the others."""
    (scale,) = _SCALE.unpack_from(data)
    first_two = np.frombuffer(data[8:16], "<u4").astype(np.int64)
    if len(first_two) < 2:
        return np.asarray(first_two / scale)
    first, second = first_two
    steps = np.cumsum(np.append(second - first, _integers(data[16:])))
    return np.asarray(np.cumsum(np.append(first, steps)) / scale)


def decode_positive_integers(data: bytes) -> Floats:
    """Decode counts of ions."""
    return _integers(data).astype(np.uint32).astype(np.float64)


def decode_logged(data: bytes) -> Floats:
    """Decode values that were stored as scale * log(1 + value), in two bytes each."""
    (scale,) = _SCALE.unpack_from(data)
    return np.asarray(np.expm1(np.frombuffer(data[8:], "<u2") / scale))


def _integers(data: bytes) -> Ints:
    """Unpack signed integers of 32 bits from a run of half bytes."""
    packed = np.frombuffer(data, np.uint8)
    digits = np.column_stack([packed >> 4, packed & 0xF]).ravel()
    starts = _starts(digits)
    heads = digits[starts]
    n_stored = _N_STORED[heads].astype(np.int64)

    # Leading digits f make the two's complement of a negative number.
    values = np.where(heads > _DIGITS, -(16**n_stored), 0)
    for place in range(_DIGITS):
        has_place = n_stored > place
        digit = digits[starts[has_place] + 1 + place].astype(np.int64)
        values[has_place] += digit * 16**place
    return values.astype(np.int32).astype(np.int64)


def _starts(digits: np.ndarray) -> Ints:
    """Find the head of each integer. A last digit 0 only fills its byte."""
    lengths = (1 + _N_STORED[digits]).tobytes()
    is_head = bytearray(len(digits))
    position = 0
    last = len(digits) - 1
    while position < last or (position == last and digits[last]):
        is_head[position] = True
        position += lengths[position]
    if position > len(digits):
        raise ValueError("a numpress array ends within a number")
    return np.flatnonzero(np.frombuffer(is_head, np.bool_))


def _after_zlib(decode: _Decoder, data: bytes) -> Floats:
    return decode(zlib.decompress(data))


_PLAIN: dict[str, _Decoder] = {
    "MS-Numpress linear prediction compression": decode_linear,
    "MS-Numpress positive integer compression": decode_positive_integers,
    "MS-Numpress short logged float compression": decode_logged,
}
DECODERS: dict[str, _Decoder] = _PLAIN | {
    name + AND_ZLIB: partial(_after_zlib, decode) for name, decode in _PLAIN.items()
}
"""By the compression's name in mzML."""
