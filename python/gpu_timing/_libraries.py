"""What is asked of PyTorch and CuPy. Neither is imported here: each counts only if the program has imported it."""

import sys
from typing import NamedTuple

from . import _native
from ._errors import InvalidInput

_native.set_environment(sys.prefix)


class Stream(NamedTuple):
    """A CUDA stream, the index of its device if that is known, and the object that keeps it alive."""

    handle: int
    device: int | None
    owner: object


def current_stream(*, may_start_cuda: bool) -> Stream | None:
    """The stream that the imported libraries launch on. `None` if none of them has CUDA."""
    found = []
    torch = sys.modules.get("torch")
    # A build for ROCm calls its streams CUDA's too.
    if torch and torch.version.cuda and (torch.cuda.is_initialized() or (may_start_cuda and torch.cuda.is_available())):
        device = torch.cuda.current_device()
        stream = torch.cuda.current_stream(device)
        found.append(Stream(stream.cuda_stream, device, stream))
    cupy = sys.modules.get("cupy")
    if cupy and cupy.is_available():
        stream = cupy.cuda.get_current_stream()
        found.append(Stream(stream.ptr, cupy.cuda.get_device_id(), stream))
    chosen = [stream for stream in found if stream.handle != 0] or found
    if len({stream.handle for stream in chosen}) > 1:
        raise InvalidInput("PyTorch and CuPy have different current streams: name the one to time with `on=`")
    return chosen[0] if chosen else None


def note_torch_profiler() -> None:
    """Tells the engine whether CUPTI is free. It comes before anything that may trace."""
    profiler = sys.modules.get("torch.autograd.profiler")
    _native.set_torch_profiler(None if profiler is None else profiler._is_profiler_enabled)
