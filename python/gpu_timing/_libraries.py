"""What is asked of PyTorch, CuPy and JAX. None is imported here: each counts only if the program has imported it."""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from . import _native
from ._errors import InvalidInput

_native.set_environment(sys.prefix)

# Enough to prepare, and for ten rounds of samples.
_CALLS_FOR_RANKS = 64


class Torch(NamedTuple):
    """PyTorch, on one device."""

    torch: Any
    device: int

    def allocate(self, size: int) -> tuple[int, object]:
        """The address of this many bytes from the library's pool, and the array that keeps them."""
        tensor = self.torch.empty(size, dtype=self.torch.uint8, device=self.torch.device("cuda", self.device))
        return tensor.data_ptr(), tensor

    def capture(self, work: Callable[[], object], calls: int) -> Callable[[], object]:
        """Records calls as a graph, and returns what replays it. PyTorch must know, for its pool and random numbers."""
        graph = self.torch.cuda.CUDAGraph()
        current = self.torch.cuda.current_stream()
        # The default stream cannot be captured. Any other is kept, since the work may name it.
        stream = current if current.cuda_stream else self.torch.cuda.Stream()
        self.torch.cuda.synchronize()
        with self.torch.cuda.stream(stream):
            graph.capture_begin(capture_error_mode="relaxed")
            try:
                for _ in range(calls):
                    work()
            finally:
                graph.capture_end()
        replay: Callable[[], object] = graph.replay
        return replay


class CuPy(NamedTuple):
    """CuPy, on its current device."""

    cupy: Any

    def allocate(self, size: int) -> tuple[int, object]:
        """As for `Torch`."""
        memory = self.cupy.cuda.alloc(size)
        return memory.ptr, memory

    def capture(self, work: Callable[[], object], calls: int) -> Callable[[], object]:
        """As for `Torch`."""
        current = self.cupy.cuda.get_current_stream()
        current.synchronize()
        with current if current.ptr else self.cupy.cuda.Stream(non_blocking=True) as stream:
            stream.begin_capture()
            try:
                for _ in range(calls):
                    work()
            finally:
                graph = stream.end_capture()
        return lambda: graph.launch(current)


Library = Torch | CuPy


class Stream(NamedTuple):
    """A CUDA stream, the index of its device if that is known, the object that keeps it alive, and whose it is."""

    handle: int
    device: int | None
    owner: object
    library: Library | None = None


def current_stream(*, may_start_cuda: bool) -> Stream | None:
    """The stream that the imported libraries launch on. `None` if none of them has CUDA."""
    found = []
    torch = sys.modules.get("torch")
    # A build for ROCm calls its streams CUDA's too.
    if torch and torch.version.cuda and (torch.cuda.is_initialized() or (may_start_cuda and torch.cuda.is_available())):
        is_in_use = torch.cuda.is_initialized()
        device = torch.cuda.current_device()
        stream = torch.cuda.current_stream(device)
        found.append((not is_in_use, Stream(stream.cuda_stream, device, stream, Torch(torch, device))))
    cupy = sys.modules.get("cupy")
    if cupy and not cupy.cuda.runtime.is_hip and (may_start_cuda or _native.has_cuda_context()) and cupy.is_available():
        stream = cupy.cuda.get_current_stream()
        is_in_use = may_start_cuda and cupy.get_default_memory_pool().total_bytes() > 0
        found.append((not is_in_use, Stream(stream.ptr, cupy.cuda.get_device_id(), stream, CuPy(cupy))))
    streams = [stream for _, stream in sorted(found, key=lambda pair: pair[0])]
    chosen = [stream for stream in streams if stream.handle != 0] or streams
    if len({stream.handle for stream in chosen}) > 1:
        raise InvalidInput("PyTorch and CuPy have different current streams: name the one to time with `on=`")
    if chosen:
        return chosen[0]
    # JAX hides its streams, so tracing will take over.
    jax = sys.modules.get("jax")
    return Stream(0, None, None) if jax and may_start_cuda and jax.default_backend() == "gpu" else None


def calls_for_ranks() -> int | None:
    """The default of the setting `calls`. Where there are several ranks, any work may be a collective."""
    distributed = sys.modules.get("torch.distributed")
    is_running = distributed and distributed.is_available() and distributed.is_initialized()
    return _CALLS_FOR_RANKS if distributed and is_running and distributed.get_world_size() > 1 else None
