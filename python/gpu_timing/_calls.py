"""Plain calls that time a callable in this process."""

import inspect
import itertools
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeAlias, TypeVar

from . import _native
from ._errors import TimingWarning
from ._results import Measurement, Note, Race, Times, build
from ._targets import On, for_call

C = TypeVar("C")
Work: TypeAlias = Callable[[], object]
Setting: TypeAlias = bool | int | float | str | Sequence[str] | None


def settings_of(keywords: Mapping[str, Setting]) -> _native.Settings:
    """Gives each keyword to the engine as the text of its flag. `None` keeps the default."""

    def text(value: Setting) -> str:
        if isinstance(value, list | tuple):
            return ",".join(value)
        return str(value).lower() if isinstance(value, bool) else str(value)

    return _native.Settings([(name, text(value)) for name, value in keywords.items() if value is not None])


def check_callable(role: str, function: object) -> None:
    """Refuses what a call would not run, since it would take no time."""
    if not callable(function):
        raise TypeError(f"{role} is a {type(function).__name__}, not a callable: pass `lambda: f(x)`, and not `f(x)`")
    for is_lazy in (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction):
        if is_lazy(function):
            raise TypeError(f"{role} is a coroutine or generator function, whose call runs none of its code")


def check_result(result: object) -> None:
    """Refuses a result that shows that the call has run none of the work."""
    if inspect.isgenerator(result) or inspect.iscoroutine(result) or inspect.isasyncgen(result):
        if inspect.iscoroutine(result):
            result.close()
        raise TypeError("the work returns a generator or a coroutine, none of whose code has run: run it in the work")


def prepare(work: object, reset: object) -> None:
    """What comes before any measurement."""
    check_callable("the work", work)
    if reset is not None:
        check_callable("the reset", reset)


def warn(doubts: Iterable[Note], frames: int) -> None:
    """Warns of each note, at the line that is `frames` calls above this one's caller."""
    for doubt in doubts:
        warnings.warn(TimingWarning(doubt.message, doubt.kind), stacklevel=frames + 2)


def title(work: object) -> str:
    """The work's name in its table."""
    name = str(getattr(work, "__name__", type(work).__name__))
    return "work" if name == "<lambda>" else name


def measure_quietly(
    work: Work, on: On, reset: Work | None, settings: Mapping[str, Setting], for_autotuner: list[float] | None = None
) -> tuple[Measurement, list[float]]:
    """The measurement, with no warnings. An autotuner gets it sooner, with these quantiles of the cold samples."""
    prepare(work, reset)
    checked = settings_of(settings)
    data, quantiles_s = _native.measure(title(work), work, reset, for_call(on), checked, for_autotuner)
    return build(Measurement, data), quantiles_s


def measure(work: Work, *, on: On = None, reset: Work | None = None, **settings: Setting) -> Measurement:
    """Measures `work`, which queues one repetition and does not wait for it. It is called many times.

    `on` is PyTorch's or CuPy's current stream, unless it names another stream or `Host`. `reset` runs before each call,
    and is not timed. Settings are the flags' names with underscores, such as `timer="cupti"` or `max_time=0.1`.
    Each note on the times is also a `TimingWarning`.
    """
    times, _ = measure_quietly(work, on, reset, settings)
    warn(times.doubts, 1)
    return times


def explain(work: Work, *, on: On = None, reset: Work | None = None, **settings: Setting) -> Measurement:
    """Measures `work` as `measure` does, and then says why each of its `kernels` takes its time."""
    times, _ = measure_quietly(work, on, reset, {**settings, "explain": True})
    warn(times.doubts, 1)
    return times


def fastest(
    candidates: Iterable[C],
    work: Callable[[C], object],
    *,
    on: On = None,
    reset: Work | None = None,
    **settings: Setting,
) -> Race[C]:
    """Finds the candidate for which `work(candidate)` has the shortest cold time, much sooner than measuring each.

    One whose work raises is among the `failures`. If all do, the first one's exception is raised.
    """
    prepare(work, reset)
    checked = settings_of(settings)
    held = list(itertools.islice(candidates, _native.MOST_CANDIDATES + 1))
    labelled = [(candidate, str(getattr(candidate, "__name__", candidate))) for candidate in held]
    data = _native.fastest(title(work), labelled, work, reset, for_call(on), checked)
    race = Race(
        best=held[data["best"]],
        ties=[held[index] for index in data["ties"]],
        times=[(held[index], build(Times, times)) for index, times in data["times"]],
        failures=[(held[index], error) for index, error in data["failures"]],
        measurement=build(Measurement, data["measurement"]),
        _table=data["table"],
    )
    warn(race.measurement.doubts, 1)
    return race
