"""The processor's multiply-add peak, from a loop that touches no memory."""

from tallfit._engine.passes.threads import default_threads, run_each
from tallfit._jit import Var, W, fold, loop, multiply_add, splat, vectorized

CHAINS = 12


@vectorized()
def _spin(turns: int, factor: float) -> float:
    totals = [Var(splat(factor + number)) for number in range(CHAINS)]
    with loop(0, turns):
        for total in totals:
            total.value = multiply_add(total.value, factor, factor)
    return fold(sum(total.value for total in totals))


def multiply_adds(turns):
    """A call that keeps every core busy, and the flops that it does."""
    cores = default_threads()
    flops = 2 * W * CHAINS * turns * cores
    return lambda: run_each(lambda _: _spin(turns, 0.5), range(cores), cores), flops
