"""Explicit SIMD for Numba. Everything that knows about LLVM is in this package.

A function under `@vectorized` or `@inline` runs once, at compile time, and each
operation on its arguments emits an instruction. So a Python `for` or `if` unrolls
or chooses code, while `with loop(...)` and `with when(...)` happen at run time.
A function under `@kernel` is ordinary Numba.
"""

from .bridge import inline
from .compiler import kernel, vectorized
from .flow import Var, either, loop, loop_while, rarely, when
from .lanes import deinterleave, fold, fold_each, transpose, untranspose
from .memory import Arrays, Codes, Floats, Ints, Record, prefetch, read
from .registers import (
    any_lane,
    as_bits,
    as_float,
    fma,
    lane_numbers,
    log,
    maximum,
    minimum,
    multiply_add,
    rotate,
    select,
    splat,
    sqrt,
    to_float,
    to_int,
)
from .target import REGISTERS, W

__all__ = [
    "REGISTERS",
    "Arrays",
    "Codes",
    "Floats",
    "Ints",
    "Record",
    "Var",
    "W",
    "any_lane",
    "as_bits",
    "as_float",
    "deinterleave",
    "either",
    "fma",
    "fold",
    "fold_each",
    "inline",
    "kernel",
    "lane_numbers",
    "log",
    "loop",
    "loop_while",
    "maximum",
    "minimum",
    "multiply_add",
    "prefetch",
    "rarely",
    "read",
    "rotate",
    "select",
    "splat",
    "sqrt",
    "to_float",
    "to_int",
    "transpose",
    "untranspose",
    "vectorized",
    "when",
]
