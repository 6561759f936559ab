"""`python -m gpu_timing` is the `gpu-timing` command."""

from ._program import command

if __name__ == "__main__":
    command()
