"""PyTorch's softmax against one made of separate operations, over sizes and dtypes. Try `--explain`."""

import torch

import gpu_timing as gt


def by_steps(x: torch.Tensor) -> torch.Tensor:
    powers = (x - x.amax(-1, keepdim=True)).exp()
    return powers / powers.sum(-1, keepdim=True)


VARIANTS = {"torch": lambda x: x.softmax(-1), "steps": by_steps}


@gt.benchmark(
    axes={"n": [1024, 4096], "dtype": [torch.float16, torch.float32], "variant": list(VARIANTS)},
    baseline={"variant": "torch"},
)
def softmax(bench: gt.Bench, n: int, dtype: torch.dtype, variant: str) -> None:
    x = torch.randn(n, n, dtype=dtype, device="cuda")
    bench.reads(x).writes(x)
    bench.run(lambda: VARIANTS[variant](x))


if __name__ == "__main__":
    gt.main()
