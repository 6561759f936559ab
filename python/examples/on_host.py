"""Two ways to add numbers up, ranked on the CPU. It needs no GPU. Try `--help` and `--html page.html`."""

import math
from collections.abc import Callable, Iterable

import gpu_timing as gt


@gt.benchmark(axes={"n": gt.pow2([10, 14]), "total": [sum, math.fsum]}, baseline={"total": sum}, on=gt.Host)
def add_up(bench: gt.Bench, n: int, total: Callable[[Iterable[float]], float]) -> None:
    values = [0.5] * n
    bench.items(n).run(lambda: total(values))


if __name__ == "__main__":
    gt.main()
