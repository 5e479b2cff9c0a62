"""The progress bar."""

import time
from typing import Any

DELAY_SECONDS = 2.0


class Progress:
    """`show=None` gives a bar after a delay, on a terminal or in a notebook."""

    def __init__(self, show: bool | None, total: int | None, unit: str = " rows") -> None:
        self._unit = unit
        self._show, self._total, self._done = show, total, 0
        self._due = time.monotonic() + (0 if show else DELAY_SECONDS)
        self._bar: Any = None

    def advance(self, count: int) -> None:
        self._done += count
        if self._bar is not None:
            self._bar.update(count)
        elif self._show is not False and time.monotonic() >= self._due:
            from tqdm.auto import tqdm  # late: it costs more than most fits

            self._bar = tqdm(
                total=self._total,
                initial=self._done,
                unit=self._unit,
                unit_scale=True,
                **_style(self._show),
            )

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def dask_progress(show: bool | None) -> Any:
    """A context that shows the tasks of Dask's local schedulers. A cluster has its dashboard."""
    from tqdm.dask import TqdmCallback

    return TqdmCallback(delay=0 if show else DELAY_SECONDS, unit=" tasks", **_style(show))


def _style(show: bool | None) -> dict[str, Any]:
    return {"desc": "tallfit", "leave": bool(show), "disable": None if show is None else not show}
