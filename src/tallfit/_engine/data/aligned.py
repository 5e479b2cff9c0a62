"""Memory that starts on a cache line."""

import numpy as np

#: Below this many words, finding the line would cost more than it saves.
_FEW_WORDS = 4096


def empty_words(count: int) -> np.ndarray:
    if count < _FEW_WORDS:
        return np.empty(count)
    memory = np.empty(count + 7)
    first = -memory.__array_interface__["data"][0] % 64 // 8
    return memory[first : first + count]
