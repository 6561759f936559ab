"""`Profile`, and `region` as a decorator. `region` itself is native."""

import functools
import os
from collections.abc import Callable
from typing import Literal, ParamSpec, TypeVar

from . import _native
from ._calls import check_callable
from ._errors import Error
from ._libraries import note_torch_profiler
from ._native import regions_are_on
from ._results import ProfileReport, build

P = ParamSpec("P")
R = TypeVar("R")


def decorate(region: _native.region, function: Callable[P, R]) -> Callable[P, R]:
    """Makes each call of `function` a call of `region`."""
    check_callable("the region's function", function)

    @functools.wraps(function)
    def in_region(*arguments: P.args, **keywords: P.kwargs) -> R:
        if not regions_are_on():
            return function(*arguments, **keywords)
        with region:
            return function(*arguments, **keywords)

    return in_region


class Profile:
    """Turns regions on, on every thread, inside a `with` statement or from `start` to `finish`.

    At its end it waits for the device, prints its table on stderr, writes its files and sets `report`. `json` and
    `trace` are paths for the figures and for a Perfetto timeline. With `timer="cupti"`, each region has its kernels.
    With `budget_percent=1`, only as many calls are timed as cost 1 % of the run. `GPU_TIMING_*` variables come first.
    """

    def __init__(
        self,
        *,
        timer: Literal["events", "cupti"] = "events",
        json: str | os.PathLike[str] | None = None,
        trace: str | os.PathLike[str] | None = None,
        budget_percent: float | None = None,
        table: bool = True,
        enabled: bool = True,
    ) -> None:
        self._options = (enabled, table, json, trace, timer, budget_percent)
        self._running: _native.Profile | None = None
        self.report: ProfileReport | None = None

    def start(self) -> "Profile":
        """Starts it. Keep the result: the profile finishes when it is freed, or at exit."""
        if self._running is not None:
            raise Error("the profile is already running")
        note_torch_profiler()
        self._running = _native.Profile(*self._options)
        return self

    def finish(self) -> ProfileReport:
        """Ends it, and returns the figures."""
        running, self._running = self._started(), None
        self.report = build(ProfileReport, running.finish())
        return self.report

    def snapshot(self) -> ProfileReport:
        """The figures so far, without waiting. Calls that the device has yet to finish are counted, and not timed."""
        return build(ProfileReport, self._started().snapshot())

    def last(self, name: str) -> float | None:
        """The span in seconds of the latest call of a region that the device has finished, without waiting."""
        return self._started().last(name)

    def reset(self) -> None:
        """Forgets every call so far, as after a warm-up."""
        self._started().reset()

    def _started(self) -> _native.Profile:
        if self._running is None:
            raise Error("the profile is not running: use it in a `with` statement, or call `start`")
        return self._running

    def __enter__(self) -> "Profile":  # noqa: PYI034 - Python 3.10 has no `Self`
        return self if self._running is not None else self.start()

    def __exit__(self, *_: object) -> None:
        if self._running is not None:
            self.finish()
