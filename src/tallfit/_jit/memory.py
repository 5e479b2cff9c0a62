"""Buffers, records and raw memory. NUMBA_BOUNDSCHECK=1 checks every buffer access."""

import inspect
from typing import Any, ClassVar, Self

import numpy as np
from llvmlite import ir
from numba.core import cgutils, config

from .registers import F64, I32, I64, Vec, emitter, register, select, shuffle, splat
from .target import W

BYTES = ir.IntType(8).as_pointer()
_OBJECT_HEAD = object.__basicsize__


def read(address: Any, dtype: Any, lanes: int = 0) -> Any:
    """Unchecked load of a scalar, or of `lanes` adjacent values, from an integer address."""
    dtype = np.dtype(dtype)
    floats = {4: ir.FloatType(), 8: F64}
    kind = floats[dtype.itemsize] if dtype.kind == "f" else ir.IntType(8 * dtype.itemsize)
    kind = ir.VectorType(kind, lanes) if lanes else kind
    pointer = emitter.builder.inttoptr(address.ir, kind.as_pointer())
    return Vec(emitter.builder.load(pointer, align=1))


def prefetch(address: Any, level: int = 1) -> None:
    """Fetch a line into this level of the cache."""
    builder = emitter.builder
    kind = ir.FunctionType(ir.VoidType(), [BYTES, I32, I32, I32])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [builder.inttoptr(address.ir, BYTES), I32(0), I32(4 - level), I32(1)])


class Buffer:
    """A pointer to 8-byte words, and how many there are. `buffer + n` skips n of them."""

    element: ClassVar[Any] = F64
    dtype: ClassVar[np.dtype] = np.dtype(np.float64)

    def __init__(self, pointer: Any, size: Any) -> None:
        self.pointer, self.size = pointer, size

    def _skip(self, words: Any) -> Any:
        return emitter.builder.gep(self.pointer, [(register(words) * self.dtype.itemsize).ir])

    def _locate(self, index: Any, kind: Any, count: int) -> Any:
        builder = emitter.builder
        if config.BOUNDSCHECK:
            outside = (register(index) < 0) | (self.size - count < index)
            with builder.if_then(outside.ir, likely=False):
                message = f"out of bounds in {builder.function.name}"
                emitter.context.call_conv.return_user_exc(builder, IndexError, (message,))
        return builder.bitcast(self._skip(index), kind.as_pointer())

    def __add__(self, words: Any) -> Self:
        return type(self)(self._skip(words), self.size - words)

    def __getitem__(self, index: Any) -> Any:
        return Vec(emitter.builder.load(self._locate(index, self.element, 1)))

    def __setitem__(self, index: Any, value: Any) -> None:
        emitter.builder.store(
            register(value, self.element).ir, self._locate(index, self.element, 1)
        )

    def load(self, index: Any, lanes: int = W) -> Any:
        place = self._locate(index, ir.VectorType(self.element, lanes), lanes)
        return Vec(emitter.builder.load(place, align=8))

    def store(self, index: Any, value: Any) -> None:
        vector = splat(register(value, self.element))
        place = self._locate(index, vector.ir.type, vector.lanes)
        emitter.builder.store(vector.ir, place, align=8)

    def store_first(self, index: Any, value: Vec, count: int) -> None:
        self.store(index, shuffle(value, value, list(range(count))))

    def view(self, kind: type, size: Any = None) -> Any:
        """The same memory as another kind of buffer, optionally cut to `size` words."""
        return kind(self.pointer, self.size if size is None else register(size))

    @property
    def address(self) -> int:
        return Vec(emitter.builder.ptrtoint(self.pointer, I64))  # type: ignore[return-value]


class Floats(Buffer):
    """From Python, pass a C-contiguous float64 array."""


class Ints(Buffer):
    """From Python, pass a C-contiguous int64 array."""

    element, dtype = I64, np.dtype(np.int64)


class Codes(Buffer):
    """From Python, pass a C-contiguous int32 array. Its values are read one at a time, as int64."""

    element, dtype = I64, np.dtype(np.int32)

    def __getitem__(self, index: Any) -> Any:
        return Vec(emitter.builder.load(self._locate(index, I32, 1))).cast("sext", I64)

    def __setitem__(self, index: Any, value: Any) -> None:
        emitter.builder.store(register(value).cast("trunc", I32).ir, self._locate(index, I32, 1))


def local_words(count: int) -> Floats:
    """Memory on the thread's stack, from a cache line on, that lasts until the kernel returns."""
    builder = emitter.builder
    memory = cgutils.alloca_once(builder, ir.ArrayType(F64, count))
    memory.align = 64
    return Floats(builder.bitcast(memory, BYTES), register(count))


class Record(Buffer):
    """A float64 array that starts with named fields, declared as annotations.

    A field is an `int`, a `float`, a `bool` or a buffer. Kernels also see annotated properties.
    """

    offsets: ClassVar[dict[str, int]]
    words: ClassVar[int]

    def __init_subclass__(cls) -> None:
        cls.offsets, cls.words = {}, 0
        for name, kind in inspect.get_annotations(cls).items():
            cls.offsets[name] = cls.words
            setattr(cls, name, field_at(cls.words, kind))
            cls.words += words_of(kind)

    @classmethod
    def footprint(cls, sizes: dict[str, Any]) -> Any:
        """The words that the record and `allot(sizes)` take, if it starts on a cache line."""
        return (cls.words + 7) // 8 * 8 + sum(sizes.values())

    def allot(self, sizes: dict[str, Any]) -> Any:
        """Point these fields at the memory after the record, from a cache line on.

        Each size must be whole cache lines. Returns the words used.
        """
        used = self.footprint({}) + ((-self.address & 63) >> 3)
        for name, size in sizes.items():
            setattr(self, name, (self + used).view(Floats, size))
            used = used + size
        return used


def words_of(kind: type) -> int:
    return 1 if kind in (int, float, bool) else 2


def field_at(offset: int, kind: type) -> property:
    def get(record: Record) -> Any:
        words = record.view(Floats if kind is float else Ints)
        if kind in (int, float, bool):
            return words[offset] != 0 if kind is bool else words[offset]
        return kind(emitter.builder.inttoptr(words[offset].ir, BYTES), words[offset + 1])

    def put(record: Record, value: Any) -> None:
        words = record.view(Floats if kind is float else Ints)
        if kind in (int, float, bool):
            words[offset] = select(value, 1, 0) if kind is bool else value
        else:
            words[offset], words[offset + 1] = value.address, value.size

    get.__annotations__["return"] = kind
    return property(get, put)


class ArrayHeader:
    """The public C fields of a NumPy array, which cost far less to read here than in Python."""

    def __init__(self, address: Any) -> None:
        def field(number: int, dtype: Any = np.int64) -> Any:
            return read(address + (_OBJECT_HEAD + 8 * number), dtype)

        self.data, self._shape, self._strides = field(0), field(2), field(3)
        self.ndim = field(1, np.int32).cast("sext", I64)
        self.type_number = read(field(5) + (_OBJECT_HEAD + 12), np.int32).cast("sext", I64)
        self.is_contiguous = (field(6, np.int32) & 1) == 1

    def length(self, axis: Any) -> Any:
        return read(self._shape + 8 * axis, np.int64)

    def stride(self, axis: Any) -> Any:
        return read(self._strides + 8 * axis, np.int64)


class Arrays(Buffer):
    """From Python, pass a tuple of NumPy arrays of any real dtype in native byte order."""

    element = I64

    def header(self, number: Any) -> ArrayHeader:
        return ArrayHeader(self[number])
