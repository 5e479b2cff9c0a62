"""Tensors, through DLPack: NumPy's view of their own memory."""

import ctypes
from typing import Any

import numpy as np

from ..._errors import InputTypeError
from .arrays import BFLOAT16
from .kinds import is_instance

#: DLPack's numbers for the memory that a processor can read: its own, and pinned by CUDA or ROCm.
_HOST_DEVICES = (1, 3, 11)
_UNSIGNED, _BFLOAT = 1, 4


class _Head(ctypes.Structure):
    """The start of a DLTensor."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
    )


_head_of = ctypes.PYFUNCTYPE(ctypes.POINTER(_Head), ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _AsBits:
    """NumPy refuses bfloat16, so our own export of the tensor is relabelled as integers."""

    def __init__(self, tensor: Any) -> None:
        self._tensor = tensor

    def __dlpack__(self, **_: Any) -> Any:
        capsule = self._tensor.__dlpack__()
        head = _head_of(capsule, b"dltensor").contents
        head.code = _UNSIGNED if head.code == _BFLOAT else head.code
        return capsule


def is_tensor(value: Any) -> bool:
    is_array = isinstance(value, np.ndarray) or is_instance(value, "pyarrow", "Array")
    return hasattr(type(value), "__dlpack__") and not is_array


def tensor_array(tensor: Any, where: str) -> np.ndarray:
    for step in ("detach", "resolve_neg"):  # DLPack carries neither gradients nor a pending sign
        tensor = getattr(tensor, step)() if hasattr(tensor, step) else tensor
    try:
        if tensor.__dlpack_device__()[0] not in _HOST_DEVICES:
            raise BufferError("it is on an accelerator")
        if "bfloat16" in str(getattr(tensor, "dtype", "")):
            return np.from_dlpack(_AsBits(tensor)).view(BFLOAT16)
        return np.from_dlpack(tensor)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise InputTypeError(
            f"{where} is a tensor that cannot be read: {str(error).rstrip('.')}. Pass a dense one "
            "of real numbers on the CPU, as from .cpu() or .float()."
        ) from error
