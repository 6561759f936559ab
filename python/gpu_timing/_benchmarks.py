"""`@benchmark`, and the handle through which a benchmark describes and runs its work."""

import contextlib
import inspect
import numbers
import operator
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Protocol, SupportsIndex, TypeVar, overload

from . import _axes, _native
from ._calls import Setting, Work, check_callable, prepare, settings_of
from ._errors import Error, InvalidInput
from ._results import DeviceInfo, Measurement, build
from ._targets import Host, On, for_state, named

F = TypeVar("F", bound=Callable[..., object])


class HasBytes(Protocol):
    """A tensor or an array."""

    @property
    def nbytes(self) -> int: ...


def _count(count: object) -> int:
    """Counts are often written with `/`, which gives a float."""
    whole = int(count) if isinstance(count, float) and count.is_integer() else count
    if not isinstance(whole, SupportsIndex) or not 0 <= operator.index(whole) < 1 << 64:
        raise InvalidInput(f"{count!r} is not a count: give a whole number from 0 to 2^64")
    return operator.index(whole)


def _bytes(sizes: Iterable[Any]) -> int:
    # A NumPy integer is a count, though it has `nbytes` too.
    counts = [size if isinstance(size, numbers.Real) else getattr(size, "nbytes", size) for size in sizes]
    return _count(sum(_count(count) for count in counts))


class Bench:
    """One state of a benchmark. The function must call `run` or `skip` once. The rest of it is not timed."""

    def __init__(self, native: _native.Bench, name: str) -> None:
        self._native, self._name = native, name
        self.device = build(DeviceInfo, native.device())
        """The device that this state is for. On CUDA, it is the thread's current one."""

    def items(self, count: SupportsIndex | float) -> "Bench":
        """Declares that one call handles `count` more items, for a rate in items a second."""
        self._native.declare(items=_count(count))
        return self

    def flops(self, count: SupportsIndex | float) -> "Bench":
        """Declares that one call does `count` more floating-point operations, for a rate in FLOP/s."""
        self._native.declare(flops=_count(count))
        return self

    def reads(self, *sizes: HasBytes | SupportsIndex) -> "Bench":
        """Declares that one call reads these tensors, or these numbers of bytes, for a rate in bytes a second."""
        self._native.declare(reads=_bytes(sizes))
        return self

    def writes(self, *sizes: HasBytes | SupportsIndex) -> "Bench":
        """Like `reads`, for what one call writes."""
        self._native.declare(writes=_bytes(sizes))
        return self

    def column(self, name: str, value: object) -> "Bench":
        """Shows a number or a text of your own beside this state, in every output."""
        if isinstance(value, bool) or not isinstance(value, numbers.Real):
            self._native.column(name, str(value))
        else:
            self._native.column(name, int(value) if isinstance(value, numbers.Integral) else float(value))
        return self

    def skip(self, reason: object) -> None:
        """Skips this state. Write `return bench.skip("the reason")`."""
        self._native.skip(str(reason))

    def run(self, work: Work, *, on: On = None, reset: Work | None = None) -> None:
        """Measures `work`, as `measure` does. If it raises, the state has failed."""
        prepare(work, reset)
        if self.device.backend == "host":
            self._native.run(work, reset, named(Host if on is None else on))
        else:
            self._native.run(work, reset, for_state(on, self.device.index))

    @property
    def measurement(self) -> Measurement | None:
        """What `run` measured, from which to work out a `column`. It is `None` before that, and under `--test`."""
        data = self._native.measurement(self._name)
        return None if data is None else build(Measurement, data)


def _failure(error: BaseException, file: str) -> str:
    """Prints the traceback, and gives one line for the table and the files."""
    if isinstance(error, Error):
        return str(error)
    frames = error.__traceback__.tb_next if error.__traceback__ else None
    traceback.print_exception(type(error), error, frames)
    own = [frame for frame in traceback.extract_tb(frames) if frame.filename == file]
    place = f" ({Path(file).name}:{own[-1].lineno})" if own else ""
    return ": ".join(filter(None, [type(error).__name__, str(error)])) + place


def _check_parameters(function: Callable[..., object], axes: Iterable[str]) -> None:
    check_callable("a benchmark", function)
    try:
        inspect.signature(function).bind("bench", **dict.fromkeys(axes))
    except TypeError as error:
        raise TypeError(f"a benchmark takes `bench` and then a parameter for each axis, but: {error}") from None


@overload
def benchmark(function: F, /) -> F: ...
@overload
def benchmark(
    *,
    axes: _axes.Axes | None = None,
    baseline: Mapping[str, Any] | None = None,
    on: On = None,
    name: str | None = None,
    tags: Iterable[str] = (),
    on_request: bool = False,
    **settings: Setting,
) -> Callable[[F], F]: ...
def benchmark(
    function: F | None = None,
    /,
    *,
    axes: _axes.Axes | None = None,
    baseline: Mapping[str, Any] | None = None,
    on: On = None,
    name: str | None = None,
    tags: Iterable[str] = (),
    on_request: bool = False,
    **settings: Setting,
) -> F | Callable[[F], F]:
    """Makes a function a benchmark, which `main` calls for each combination of the `axes` on each CUDA device.

    The function takes a `Bench`, and then each axis by its name. `baseline` names the variant that the others are
    ranked against. With `on=Host` it runs on the CPU. With `on_request`, it runs only when a flag selects it. Settings
    are those of `measure`, and flags override them.
    """
    if on is not None and on is not Host:
        raise InvalidInput("a benchmark's `on` can only be `Host`: give a stream to `bench.run`, which has a device")
    by_name, dimensions = _axes.parse(axes or {})
    wanted = [(axis, by_name[axis].plain(it) if axis in by_name else "") for axis, it in (baseline or {}).items()]
    checked = settings_of(settings)

    def declare(function: F) -> F:
        _check_parameters(function, by_name)
        code = getattr(inspect.unwrap(function), "__code__", None)
        file, line = (code.co_filename, code.co_firstlineno) if code else ("", 0)
        own_name = getattr(function, "__name__", "") if name is None else name

        def body(native: _native.Bench, point: dict[str, _axes.Plain]) -> str | None:
            try:
                function(Bench(native, own_name), **{axis: by_name[axis].value(cell) for axis, cell in point.items()})
            except BaseException as error:  # noqa: BLE001 - even `sys.exit` fails only this state
                return _failure(error, file)
            finally:
                # A worker is killed when it is no longer needed.
                with contextlib.suppress(OSError):
                    sys.stdout.flush()
            return None

        _native.declare(
            body,
            name=own_name,
            place=(file, line),
            tags=[tags] if isinstance(tags, str) else list(tags),
            on_request=on_request,
            is_on_host=on is Host,
            dimensions=dimensions,
            baseline=wanted,
            settings=checked,
        )
        return function

    return declare if function is None else declare(function)
