"""What a fit's columns are called."""

from typing import NamedTuple


class Schema(NamedTuple):
    """p columns and m targets. Arrays have no names of their own."""

    p: int
    m: int
    given_names: tuple[str, ...] | None = None
    given_targets: tuple[str, ...] | None = None
    flat_target: bool = True

    @property
    def k(self) -> int:
        """The columns of a State's [1 X], whether or not the fit has an intercept."""
        return self.p + 1

    @property
    def q(self) -> int:
        return self.p + 1 + self.m

    @property
    def names(self) -> list[str]:
        return list(self.given_names or (f"x{j + 1}" for j in range(self.p)))

    @property
    def targets(self) -> list[str]:
        unnamed = ["y"] if self.flat_target else (f"y{j + 1}" for j in range(self.m))
        return list(self.given_targets or unnamed)

    def without_targets(self) -> "Schema":
        return Schema(self.p, 0, self.given_names)

    def subset(self, columns: list[int], targets: list[int], flat: bool) -> "Schema":
        """Of some columns (counted without the intercept) and targets, which keep their names."""
        names, target_names = self.names, self.targets
        chosen = tuple(names[j] for j in columns), tuple(target_names[j] for j in targets)
        return Schema(len(columns), len(targets), *chosen, flat)
