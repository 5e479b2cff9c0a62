"""Values in registers: scalars or vectors of float64, int64 or booleans."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from .target import W

F64, I64, I32, I1 = ir.DoubleType(), ir.IntType(64), ir.IntType(32), ir.IntType(1)

#: Numba's `context` and `builder` while code is emitted, under Numba's compiler lock.
emitter = SimpleNamespace(context=None, builder=None)

_Operator = Callable[[Any, Any], Any]


def _arithmetic(on_ints: str, on_floats: str = "") -> tuple[_Operator, _Operator]:
    def forward(left: Any, right: Any) -> Any:
        a, b = alike(left, right)
        return Vec(getattr(emitter.builder, on_floats if a.is_float else on_ints)(a.ir, b.ir))

    return forward, lambda right, left: forward(left, right)


def _comparison(symbol: str) -> _Operator:
    def compare(left: Any, right: Any) -> Any:
        a, b = alike(left, right)
        emit = emitter.builder.fcmp_ordered if a.is_float else emitter.builder.icmp_signed
        return Vec(emit(symbol, a.ir, b.ir))

    return compare


class Vec:
    """A register. A scalar or a Python number beside a vector is broadcast."""

    def __init__(self, value: Any) -> None:
        self.ir = value
        is_vector = isinstance(value.type, ir.VectorType)
        self.lanes = value.type.count if is_vector else 0
        self.element = value.type.element if is_vector else value.type
        self.is_float = not isinstance(self.element, ir.IntType)

    __add__, __radd__ = _arithmetic("add", "fadd")
    __sub__, __rsub__ = _arithmetic("sub", "fsub")
    __mul__, __rmul__ = _arithmetic("mul", "fmul")
    __truediv__, __rtruediv__ = _arithmetic("", "fdiv")
    __floordiv__, __rfloordiv__ = _arithmetic("sdiv")
    __and__, __rand__ = _arithmetic("and_")
    __or__, __ror__ = _arithmetic("or_")
    __xor__, __rxor__ = _arithmetic("xor")
    __lshift__, __rlshift__ = _arithmetic("shl")
    __rshift__, __rrshift__ = _arithmetic("lshr")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ["<", "<=", ">", ">="])
    __eq__: Any = _comparison("==")
    __ne__: Any = _comparison("!=")

    def __neg__(self) -> Any:
        return Vec(emitter.builder.fneg(self.ir)) if self.is_float else 0 - self

    def __invert__(self) -> Any:
        return self ^ -1

    def __abs__(self) -> Any:
        return _call("fabs", self) if self.is_float else maximum(self, -self)

    def __bool__(self) -> bool:
        raise TypeError("a register has no value at compile time: use when() or select()")

    def lane(self, number: Any) -> Any:
        return Vec(emitter.builder.extract_element(self.ir, register(number).ir))

    def cast(self, instruction: str, element: Any) -> Any:
        kind = ir.VectorType(element, self.lanes) if self.lanes else element
        return Vec(getattr(emitter.builder, instruction)(self.ir, kind))


def register(value: Any, element: Any = None) -> Vec:
    if isinstance(value, Vec):
        return value
    element = element or {bool: I1, int: I64, float: F64}[type(value)]
    return Vec(element(float(value) if element == F64 else int(value)))


def splat(value: Any, lanes: int = W) -> Any:
    scalar = register(value)
    if scalar.lanes:
        return scalar
    kind = ir.VectorType(scalar.element, lanes)
    first = emitter.builder.insert_element(kind(ir.Undefined), scalar.ir, I32(0))
    return shuffle(Vec(first), Vec(first), [0] * lanes)


def shuffle(a: Vec, b: Vec, picks: list[int]) -> Any:
    return Vec(emitter.builder.shuffle_vector(a.ir, b.ir, ir.VectorType(I32, len(picks))(picks)))


def alike(*values: Any) -> list[Vec]:
    """The values as registers of one type."""
    element = next((value.element for value in values if isinstance(value, Vec)), None)
    registers = [register(value, element) for value in values]
    lanes = max(each.lanes for each in registers)
    return [splat(each, lanes) for each in registers] if lanes else registers


def _call(intrinsic: str, *values: Any) -> Any:
    args = alike(*values)
    kind, lanes = args[0].ir.type, args[0].lanes
    suffix = (f"v{lanes}" if lanes else "") + args[0].element.intrinsic_name
    function = cgutils.get_or_insert_function(
        emitter.builder.module,
        ir.FunctionType(kind, [kind] * len(args)),
        f"llvm.{intrinsic}.{suffix}",
    )
    return Vec(emitter.builder.call(function, [arg.ir for arg in args]))


def fma(a: Any, b: Any, c: Any) -> Any:
    """a * b + c with one rounding, on every target."""
    return _call("fma", a, b, c)


def multiply_add(a: Any, b: Any, c: Any) -> Any:
    """a * b + c, fused only where that is fast."""
    return _call("fmuladd", a, b, c)


def sqrt(value: Any) -> Any:
    return _call("sqrt", value)


def log(value: Any) -> Any:
    return _call("log", value)


def rotate(bits: Any, by: Any) -> Any:
    return _call("fshl", bits, bits, by)


def select(condition: Any, yes: Any, no: Any) -> Any:
    if isinstance(condition, bool):  # so that formulas for sizes serve Python too
        return yes if condition else no
    a, b = alike(yes, no)
    if condition.lanes:
        a, b = splat(a, condition.lanes), splat(b, condition.lanes)
    return Vec(emitter.builder.select(condition.ir, a.ir, b.ir))


def maximum(a: Any, b: Any) -> Any:
    """The larger value; `b` if either is NaN."""
    return select(a > b, a, b)


def minimum(a: Any, b: Any) -> Any:
    """The smaller value; `b` if either is NaN."""
    return select(a < b, a, b)


def any_lane(mask: Any) -> Any:
    return Vec(emitter.builder.bitcast(mask.ir, ir.IntType(mask.lanes))) != 0


def lane_numbers() -> Any:
    return Vec(ir.VectorType(I64, W)(list(range(W))))


def as_bits(value: Any) -> Any:
    return value.cast("bitcast", I64)


def as_float(bits: Any) -> Any:
    return bits.cast("bitcast", F64)


def to_float(value: Any, signed: bool = True) -> Any:
    if value.is_float:
        return value if value.element == F64 else value.cast("fpext", F64)
    return value.cast("sitofp" if signed else "uitofp", F64)


def to_int(value: Any) -> Any:
    """Of a signed integer of any width."""
    return value if value.element == I64 else value.cast("sext", I64)
