"""The processor that Numba compiles for, which need not be the host."""

from numba.core.registry import cpu_target

TARGET: tuple[str, str, str] = cpu_target.target_context.codegen().magic_tuple()
_features = TARGET[2].split(",")

#: float64 lanes in a vector.
W = 8 if "+avx512f" in _features else 4 if "+avx2" in _features else 2
REGISTERS = 32 if W == 8 or TARGET[0].startswith(("aarch64", "arm64")) else 16

#: AMD's cores have adders beside their multiply-add pipes.
HAS_SPARE_ADDERS = TARGET[1].startswith("znver")
