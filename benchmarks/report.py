"""Results as tables, and their places in the docs."""

import sys
from typing import NamedTuple

from .suites import HEADLINES

HEADER = (
    "| work | tallfit | peer | its time | ratio | target | over the limit |\n" + "| --- " * 7 + "|"
)
_CLOSING = "<!-- end measured -->"


class Result(NamedTuple):
    work: str
    ours: float
    peer: str
    theirs: float | None
    target: float | None
    limit: float | None
    is_rival: bool = True  # it is another's, and gives the same answer

    @property
    def misses(self):
        return bool(self.theirs and self.target and self.theirs / self.ours < self.target)

    def row(self):
        ratio = f"{self.theirs / self.ours:.2f}" if self.theirs else ""
        cells = [
            self.work,
            duration(self.ours),
            self.peer,
            duration(self.theirs) if self.theirs else "not installed",
            f"**{ratio}, missed**" if self.misses else ratio,
            f"{self.target:.2g}" if self.target else "",
            f"{self.ours / self.limit:.2f}" if self.limit else "",
        ]
        return "| " + " | ".join(cells) + " |"


def duration(seconds):
    unit, size = next(
        (each for each in [("s", 1), ("ms", 1e-3)] if seconds >= each[1]), ("µs", 1e-6)
    )
    return f"{seconds / size:.3g} {unit}"


def headlines(results):
    """Each headline's row, against the fastest peer that gives the same answer."""
    lines = ["| work | tallfit | fastest peer | its time over ours |", "| --- " * 4 + "|"]
    for work, title in HEADLINES.items():
        rivals = [each for each in results if each.work == work and each.is_rival and each.theirs]
        if rivals:
            best = min(rivals, key=lambda each: each.theirs)
            cells = [title, duration(best.ours), best.peer, f"{best.theirs / best.ours:.1f}"]
            lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def publish(page, name, table):
    """Replace the page's table of this name."""
    opening = f"<!-- measured: {name} -->\n"
    before, found, rest = page.read_text("utf-8").partition(opening)
    if not found:
        sys.exit(f"{page} has no place for this table. Add {opening.strip()} and {_CLOSING}.")
    page.write_text(f"{before}{opening}{table}\n{rest[rest.index(_CLOSING) :]}", "utf-8")
