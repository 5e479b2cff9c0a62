"""What a kernel that reads rows may return."""

#: REFUSED: a row is not allowed. STOPPED: another thread asked for that. RETRY: start again, as a
#: later tile of targets has shown that rows already used should not have been.
OK, REFUSED, STOPPED, RETRY = range(4)
#: From `judge`: plain sums would lose too many digits of X's columns, or only of a target.
WEAK_COLUMNS, WEAK_TARGET = range(4, 6)
