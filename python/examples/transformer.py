"""Times a training step of a transformer layer as a whole, and then traces it for each region's kernels."""

import torch

import gpu_timing as gt

layer = torch.nn.TransformerEncoderLayer(512, 8, batch_first=True, device="cuda", dtype=torch.bfloat16)
x = torch.randn(8, 128, 512, device="cuda", dtype=torch.bfloat16)


def step() -> None:
    layer.zero_grad()
    with gt.region("forward"):
        loss = layer(x).sum()
    with gt.region("backward"):
        loss.backward()


if __name__ == "__main__":
    print(gt.measure(step))
    with gt.Profile(timer="cupti"):
        for _ in range(100):
            step()
