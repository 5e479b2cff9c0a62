"""Compiles each kernel once, on its own, when it is first reached.

Numba would copy a callee into each of its callers and optimise it again there. Here
kernels call one another through a table of addresses instead. An empty slot calls back
into Python, which loads that kernel from the cache or compiles it.
"""

import contextlib
import ctypes
import inspect
import os
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, cast

import numba
from llvmlite import binding, ir
from numba.core import cgutils, config
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing import templates

from .._errors import TallfitError
from .bridge import F, call_address, declare, lowering, signature_of
from .cache import KernelCache, source_digest
from .memory import BYTES
from .registers import I64, Vec, emitter, register

# A child forked in the middle of a compilation would find the compiler locked for ever.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )

_failure = threading.local()


class _LoadError(Exception):
    """Carries control back to Python when loading failed beneath compiled code."""


class Kernel:
    """A function to compile. With `variants`, its first argument picks one of that many.

    `source` is the file that it depends on, if that is not the one that defines it.
    """

    def __init__(
        self, function: Callable[..., Any], emits: bool, variants: int, source: str | None = None
    ) -> None:
        self.__name__, self.__doc__ = function.__name__, function.__doc__
        self.function, self._emits, self._variants = function, emits, variants
        self._symbol = f"{function.__module__}.{function.__name__}"
        self._source = Path(source or inspect.getfile(function))
        self._digest = source_digest(self._source)  # now, as an upgrade may replace the files
        declared = signature_of(function)
        self._signature = templates.signature(
            declared.return_type, *declared.args[bool(variants) :]
        )
        self._compiled: dict[tuple[int, bool], Any] = {}
        self._addresses = (ctypes.c_void_p * max(variants, 1))()
        self._callback = ctypes.CFUNCTYPE(None, ctypes.c_int64)(self._load_for_compiled_code)
        binding.add_symbol(self._symbol + ".addresses", ctypes.addressof(self._addresses))
        binding.add_symbol(
            self._symbol + ".load", ctypes.cast(self._callback, ctypes.c_void_p).value
        )
        self._entry: Callable[..., Any] = self._enter
        declare(self, declared, lowering(self.emit_call))

    def __call__(self, *args: Any) -> Any:
        try:
            return self._entry(*args)
        except _LoadError:
            raise _failure.__dict__.pop("error") from None

    def _enter(self, *args: Any) -> Any:
        if self._variants:
            return self.load(args[0], for_python=True).entry_point(*args[1:])
        self._entry = self.load(0, for_python=True).entry_point
        return self._entry(*args)

    def load(self, variant: int, for_python: bool = False) -> Any:
        """Only a call from Python needs a wrapper, which is slow to compile."""
        key = variant, for_python
        if key not in self._compiled:
            with global_compiler_lock:
                if key not in self._compiled:
                    compiled = self._compile(*key)
                    name = compiled.fndesc.llvm_func_name
                    self._addresses[variant] = compiled.library.get_pointer_to_function(name)
                    self._compiled[key] = compiled
        return self._compiled[key]

    def _load_for_compiled_code(self, variant: int) -> None:
        try:
            self.load(variant)
        except BaseException as error:  # Ctrl-C too: ctypes would swallow it
            _failure.error = error

    def _compile(self, variant: int, for_python: bool) -> Any:
        if config.DISABLE_JIT:
            raise TallfitError(
                "NUMBA_DISABLE_JIT is set, and tallfit's kernels run only when compiled. "
                "Unset it, or set it to 0."
            )
        function = self._trampoline(variant) if self._emits else self.function
        name = f"{self.__name__}_{variant}" + "_wrapped" * for_python
        function.__qualname__ = f"{name}_{self._digest}"  # the machine code's symbol
        options = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
        dispatcher = numba.njit(**options, no_cpython_wrapper=not for_python)(function)
        with contextlib.suppress(RuntimeError):  # no writable folder: compile in each process
            dispatcher._cache = KernelCache(function, self._source, name)
        dispatcher.compile(self._signature)
        return dispatcher.overloads[self._signature.args]

    def _trampoline(self, variant: int) -> Any:
        """A Numba function whose whole body is the emitted code."""
        emit = partial(self.function, variant) if self._variants else partial(self.function)
        emit.__name__ = self.__name__  # type: ignore[attr-defined]
        declare(emit, self._signature, lowering(emit))
        names = ", ".join(inspect.signature(emit).parameters)
        source = compile(f"lambda {names}: emit({names})", self._source, "eval")
        return eval(source, {"emit": emit, "__name__": self.function.__module__})

    def address(self, variant: Any = 0) -> Vec:
        """In emitted code: where the machine code is, once it is loaded."""
        builder, variant = emitter.builder, register(variant).ir
        module, name = builder.module, self._symbol + ".addresses"
        table = module.globals.get(name) or ir.GlobalVariable(module, BYTES, name)
        slot = builder.gep(table, [variant])
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, builder.load(slot))):
            kind = ir.FunctionType(ir.VoidType(), [I64])
            builder.call(
                cgutils.get_or_insert_function(module, kind, self._symbol + ".load"), [variant]
            )
            with cgutils.if_unlikely(builder, cgutils.is_null(builder, builder.load(slot))):
                emitter.context.call_conv.return_user_exc(builder, _LoadError)
        return Vec(builder.ptrtoint(builder.load(slot), I64))

    def emit_call(self, *args: Any) -> Any:
        address = self.address(args[0] if self._variants else 0)
        return call_address(address, self._signature, *args[bool(self._variants) :])


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile ordinary Numba code for the one signature that its annotations give."""
    return Kernel(function, emits=False, variants=0)


def vectorized(variants: int = 0) -> Callable[[F], Callable[..., Any]]:
    """Compile a function that emits code.

    With `variants`, callers pass a first argument below that number, and the function sees
    it as a constant: each value gets its own machine code.
    """
    return lambda function: cast(Any, Kernel(function, emits=True, variants=variants))


def call(callee: Any, *args: Any) -> Any:
    """Call a kernel from emitted code."""
    return callee.emit_call(*args)
