"""What a region costs the host in Python, off and on. It exits with 1 if one that is off costs more than its target."""

import sys
import timeit

import gpu_timing as gt

TARGET_NS, CALLS = 300, 20_000


def plain() -> None:
    pass


def cost_ns(statement: str, without: str) -> float:
    names = {"gt": gt, "plain": plain, "decorated": gt.region("step")(plain)}
    best_s = [min(timeit.repeat(code, globals=names, number=CALLS, repeat=15)) for code in (statement, without)]
    return (best_s[0] - best_s[1]) / CALLS * 1e9


def costs_ns(state: str) -> list[float]:
    costs = [cost_ns("with gt.region('step'): pass", "pass"), cost_ns("decorated()", "plain()")]
    print(f"{state}: {costs[0]:.0f} ns as a statement, and {costs[1]:.0f} ns as a decorator")
    return costs


off_ns = costs_ns("off")
with gt.Profile(table=False):
    costs_ns("on, on the host")
if "--torch" in sys.argv:
    import torch

    torch.ones(1, device="cuda")
    with gt.Profile(table=False):
        costs_ns("on, traced on PyTorch's device")
sys.exit("the target was missed" if max(off_ns) > TARGET_NS else 0)
