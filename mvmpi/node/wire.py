"""Wire formats: how an array of float32 values becomes a message, and comes back."""

import struct
import zlib
from typing import Protocol

import numpy as np

_NIBBLES = np.stack(np.divmod(np.arange(256), 16), axis=1)


class Wire(Protocol):
    fixed: bool  # whether every message of `count` values takes exactly `limit(count)` bytes

    def limit(self, count: int) -> int: ...

    def encode(self, values: np.ndarray) -> bytes: ...

    def decode(self, message: bytes, count: int) -> np.ndarray: ...


class Floats:
    fixed = True

    def __init__(self, dtype: str) -> None:
        self._dtype = np.dtype(dtype)
        self._largest = np.finfo(self._dtype).max

    def limit(self, count: int) -> int:
        return count * self._dtype.itemsize

    def encode(self, values: np.ndarray) -> bytes:
        return values.clip(-self._largest, self._largest).astype(self._dtype).tobytes()

    def decode(self, message: bytes, count: int) -> np.ndarray:
        return np.frombuffer(message, self._dtype, count)


class Integers:
    """Whole numbers of 4, 8 or 16 bits."""

    fixed = True

    def __init__(self, bits: int) -> None:
        self._bits = bits
        self._dtype = np.dtype("<u2" if bits == 16 else "u1")

    def limit(self, count: int) -> int:
        return -(-count * self._bits // 8)

    def encode(self, values: np.ndarray) -> bytes:
        numbers = values.astype(self._dtype).ravel()
        if self._bits != 4:
            return numbers.tobytes()
        pairs = numbers[::2] << 4
        pairs[: len(numbers) // 2] |= numbers[1::2]
        return pairs.tobytes()

    def decode(self, message: bytes, count: int) -> np.ndarray:
        numbers = np.frombuffer(message, self._dtype)
        return _NIBBLES.take(numbers, axis=0).ravel()[:count] if self._bits == 4 else numbers


class Levels:
    """Even steps in the signed square root, between a message's least and greatest value.

    Activations are mostly small with a few large ones; even steps in the values themselves would
    round most of them to zero.
    """

    fixed = True
    _RANGE = struct.Struct("<ff")

    def __init__(self, bits: int) -> None:
        self._integers = Integers(bits)
        self._top = 2**bits - 1
        self._shares = np.linspace(0, 1, 2**bits, dtype=np.float32)

    def limit(self, count: int) -> int:
        return self._RANGE.size + self._integers.limit(count)

    def encode(self, values: np.ndarray) -> bytes:
        roots = np.copysign(np.sqrt(np.abs(values)), values)
        low, high = float(roots.min()), float(roots.max())
        steps = np.rint((roots - low) * (self._top / max(high - low, 1e-30)))
        return self._RANGE.pack(low, high) + self._integers.encode(steps)

    def decode(self, message: bytes, count: int) -> np.ndarray:
        low, high = self._RANGE.unpack_from(message)
        roots = low + (high - low) * self._shares
        steps = self._integers.decode(message[self._RANGE.size :], count)
        return (roots * np.abs(roots)).take(steps)


class Deflated:
    """Another format, with runs and common bytes made short. Maps after a ReLU have many zeros."""

    fixed = False

    def __init__(self, inner: Wire) -> None:
        self._inner = inner

    def limit(self, count: int) -> int:
        return self._inner.limit(count) * 9 // 8 + 64

    def encode(self, values: np.ndarray) -> bytes:
        packer = zlib.compressobj(wbits=-9, memLevel=7, strategy=zlib.Z_RLE)
        return packer.compress(self._inner.encode(values)) + packer.flush()

    def decode(self, message: bytes, count: int) -> np.ndarray:
        return self._inner.decode(zlib.decompress(message, wbits=-9), count)


EXACT = "f32"
WIRES: dict[str, Wire] = {
    EXACT: Floats("<f4"),
    "f16": Floats("<f2"),
    "u8": Levels(8),
    "u4": Levels(4),
    "u8z": Deflated(Levels(8)),
    "u4z": Deflated(Levels(4)),
}
