"""Turns an `on=` argument into the place where work is timed."""

import enum
from typing import Final, Protocol, TypeAlias

from ._errors import Error, InvalidInput
from ._libraries import Stream, current_stream
from ._native import Target


class _Processor(enum.Enum):
    Host = "host"

    def __repr__(self) -> str:
        return "gpu_timing.Host"


Host: Final = _Processor.Host
"""As `on=`, times the calls themselves by the CPU's clock."""


class SupportsCudaStream(Protocol):
    """NVIDIA's protocol for streams."""

    def __cuda_stream__(self) -> tuple[int, int]: ...


On: TypeAlias = _Processor | SupportsCudaStream | int | None

_HOST = Target.host()


def named(on: On, device: int | None = None) -> Target:
    """The target that `on` names. A default stream is that of `device`, unless the object knows its own."""
    if on is Host:
        return _HOST
    if isinstance(on, int) and not isinstance(on, bool):
        handle = on
    elif protocol := getattr(on, "__cuda_stream__", None):
        version, handle = protocol()
        if version != 0:
            raise InvalidInput(f"`on` has version {version} of `__cuda_stream__`, and only version 0 is known")
    # PyTorch's streams have the protocol only from 2.10.
    elif isinstance(own_handle := getattr(on, "cuda_stream", None), int):
        handle = own_handle
    else:
        raise TypeError(
            f"`on` is {on!r}: give `gpu_timing.Host`, an object with `__cuda_stream__` or a stream's handle"
        )
    if not 0 <= handle < 1 << 64:
        raise InvalidInput(f"{handle} is not the handle of a CUDA stream")
    own = getattr(on, "device_index", getattr(on, "device_id", None))
    return Target.cuda(handle, own if isinstance(own, int) and own >= 0 else device, on, None)


def for_call(on: On) -> Target:
    """The target of a measurement. It is never the host by default, whose clock would time only the launches."""
    if on is not None:
        return named(on)
    if stream := current_stream(may_start_cuda=True):
        return Target.cuda(*stream)
    raise Error(
        "there is no CUDA stream to time, since none of PyTorch, CuPy and JAX is imported and has a GPU: pass `on=` "
        "a stream, or `on=gpu_timing.Host` for work on the CPU",
        "NoDevice",
    )


def for_state(on: On, device: int) -> Target:
    """The target of a CUDA benchmark's state. With no library, it is the device's default stream."""
    if on is not None:
        return named(on, device)
    return Target.cuda(*(current_stream(may_start_cuda=True) or Stream(0, device, None)))


def for_region(on: On) -> Target | None:
    """The target of a region. With `None`, it has that of the region around it, or else the host."""
    if on is not None:
        return named(on)
    stream = current_stream(may_start_cuda=False)
    return Target.cuda(*stream[:3], None) if stream else None
