"""Teaches Numba about buffers, records and emitted functions."""

import inspect
import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing import templates
from numba.extending import NativeValue, lower_builtin, models, register_model, unbox

from .flow import Var, loop, rarely, when
from .memory import BYTES, ArrayHeader, Arrays, Buffer, read
from .registers import F64, I1, I32, I64, Vec, emitter, register

F = TypeVar("F", bound=Callable[..., Any])

_POINTER_AND_SIZE = ir.LiteralStructType([BYTES, I64])
_TYPE_OFFSET = object.__basicsize__ - 8  # an object's head ends with its type
_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean, None: types.none}


class BufferType(types.Type):
    def __init__(self, kind: type[Buffer]) -> None:
        self.kind = kind
        super().__init__(name=kind.__name__)


@register_model(BufferType)
class _BufferModel(models.PrimitiveModel):
    def __init__(self, manager: Any, buffer_type: BufferType) -> None:
        super().__init__(manager, buffer_type, _POINTER_AND_SIZE)


def numba_type(annotation: Any) -> Any:
    return _SCALARS[annotation] if annotation in _SCALARS else BufferType(annotation)


def signature_of(function: Callable[..., Any]) -> Any:
    declared = inspect.signature(function)
    arguments = [numba_type(each.annotation) for each in declared.parameters.values()]
    return templates.signature(numba_type(declared.return_annotation), *arguments)


@contextmanager
def _emitting(context: Any, builder: Any) -> Iterator[None]:
    emitter.context, emitter.builder = context, builder
    try:
        yield
    finally:
        emitter.context = emitter.builder = None


def _from_numba(value: Any, kind: Any) -> Any:
    if not isinstance(kind, BufferType):
        return Vec(value)
    pointer, size = (emitter.builder.extract_value(value, i) for i in range(2))
    return kind.kind(pointer, Vec(size))


def _to_numba(value: Any, kind: Any) -> Any:
    if kind == types.none:
        return emitter.context.get_dummy_value()
    if not isinstance(kind, BufferType):
        return register(value, {types.float64: F64, types.int64: I64, types.boolean: I1}[kind]).ir
    partly = emitter.builder.insert_value(_POINTER_AND_SIZE(None), value.pointer, 0)
    return emitter.builder.insert_value(partly, value.size.ir, 1)


def lowering(function: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        with _emitting(context, builder):
            result = function(*map(_from_numba, values, signature.args))
            return _to_numba(result, signature.return_type)

    return lower


def call_address(address: Vec, signature: Any, *args: Any) -> Any:
    """Call a compiled kernel from emitted code. Its exceptions pass through."""
    builder, convention = emitter.builder, emitter.context.call_conv
    kinds = signature.return_type, signature.args
    callee = builder.inttoptr(address.ir, convention.get_function_type(*kinds).as_pointer())
    values = [*map(_to_numba, args, signature.args)]
    status, value = convention.call_function(builder, callee, *kinds, values)
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return _from_numba(value, signature.return_type) if kinds[0] != types.none else None


def declare(key: Any, signature: Any, lower: Callable[..., Any]) -> None:
    """Let Numba code call `key`, an object that accepts attributes."""
    template = templates.make_concrete_template(key.__name__, key, [signature])
    key._numba_type_ = types.Function(template)
    lower_builtin(key, *signature.args)(lower)


def inline(function: F) -> F:
    """Emit `function` in place wherever a kernel calls it."""
    declare(function, signature_of(function), lowering(function))
    return function


def _element(buffer: Any) -> Any:
    return types.float64 if buffer.kind.element == F64 else types.int64


def _declare_operator(function: Any, signature: Callable[[Any], Any], arity: int) -> None:
    class Template(templates.AbstractTemplate):
        def generic(self, args: Any, keywords: Any) -> Any:
            if isinstance(args[0], BufferType) and isinstance(args[1], types.Integer):
                return templates.signature(*signature(args[0]))
            return None

    templates.infer_global(function)(Template)
    lower_builtin(function, BufferType, *[types.Any] * (arity - 1))(lowering(function))


_declare_operator(operator.add, lambda buffer: (buffer, buffer, types.int64), 2)
_declare_operator(operator.getitem, lambda buffer: (_element(buffer), buffer, types.int64), 2)
_declare_operator(
    operator.setitem, lambda buffer: (types.none, buffer, types.int64, _element(buffer)), 3
)


def _attribute_type(buffer: BufferType, name: str) -> Any:
    if name in ("size", "address"):
        return types.int64
    return numba_type(getattr(buffer.kind, name).fget.__annotations__["return"])


@templates.infer_getattr
class _Attributes(templates.AttributeTemplate):
    key = BufferType

    def generic_resolve(self, buffer: BufferType, name: str) -> Any:
        return _attribute_type(buffer, name)


@lower_getattr_generic(BufferType)
def _get_attribute(context: Any, builder: Any, kind: BufferType, value: Any, name: str) -> Any:
    with _emitting(context, builder):
        return _to_numba(getattr(_from_numba(value, kind), name), _attribute_type(kind, name))


@lower_setattr_generic(BufferType)
def _set_attribute(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    field = _attribute_type(signature.args[0], name)
    new = context.cast(builder, values[1], signature.args[1], field)
    with _emitting(context, builder):
        setattr(_from_numba(values[0], signature.args[0]), name, _from_numba(new, field))


binding.add_symbol("tallfit.ndarray_type", id(np.ndarray))
binding.add_symbol("tallfit.tuple_type", id(tuple))


def _is_instance(address: Any, type_name: str) -> Any:
    """Whether the Python object at this address is of one of the types above."""
    builder, symbol = emitter.builder, f"tallfit.{type_name}_type"
    wanted = builder.module.globals.get(symbol) or ir.GlobalVariable(builder.module, I64, symbol)
    wanted, own = Vec(builder.ptrtoint(wanted, I64)), read(address + _TYPE_OFFSET, np.int64)
    matches = Var(own == wanted)
    with rarely(~matches.value):
        kind = ir.FunctionType(I32, [I64, I64])
        is_subtype = cgutils.get_or_insert_function(builder.module, kind, "PyType_IsSubtype")
        matches.value = Vec(builder.call(is_subtype, [own.ir, wanted.ir])) != 0
    return matches.value


@unbox(BufferType)
def _unbox(kind: BufferType, python_object: Any, c: Any) -> Any:
    """Kernels read an object's memory directly, so anything unexpected must be stopped here."""
    with _emitting(c.context, c.builder):
        address = Vec(c.builder.ptrtoint(python_object, I64))
        data, size, valid = Var(0), Var(0), Var(False)
        with when(_is_instance(address, "tuple" if kind.kind is Arrays else "ndarray")):
            data.value, size.value, valid.value = (
                _tuple_memory(address)
                if kind.kind is Arrays
                else _array_memory(ArrayHeader(address), kind.kind.dtype)
            )
        with when(~valid.value):
            c.pyapi.err_set_string("PyExc_TypeError", f"not a valid array for {kind.name}")
        buffer = kind.kind(c.builder.inttoptr(data.value.ir, BYTES), size.value)
        return NativeValue(_to_numba(buffer, kind), is_error=(~valid.value).ir)


def _tuple_memory(address: Any) -> tuple[Any, Any, Any]:
    items, size = address + tuple.__basicsize__, read(address + object.__basicsize__, np.int64)
    valid = Var(True)
    with loop(0, size) as number:
        item, readable = read(items + 8 * number, np.int64), Var(False)
        with when(_is_instance(item, "ndarray")):
            array = ArrayHeader(item)
            is_real = array.type_number <= np.dtype(np.float64).num
            readable.value = is_real & (array.ndim >= 1) & (array.ndim <= 2)
        valid.value &= readable.value
    return items, size, valid.value


def _array_memory(array: ArrayHeader, dtype: np.dtype) -> tuple[Any, Any, Any]:
    size = Var(1)
    with loop(0, array.ndim) as axis:
        size.value *= array.length(axis)
    return array.data, size.value, (array.type_number == dtype.num) & array.is_contiguous
