"""`Profile`."""

import contextlib
import ctypes
import importlib
import os
import sys
import weakref
from typing import Any, Literal, cast

from . import _native, _regions, _tasks, _torch
from ._errors import Error, InvalidInput
from ._results import ProfileReport, build


def _cut_short_if_failed(running: _native.Profile, earlier: BaseException | None) -> None:
    """Python keeps the exception that ends a script. At a prompt, it ends nothing."""
    if getattr(sys, "last_value", None) is not earlier and not hasattr(sys, "ps1"):
        running.cut_short()


def _watch_operators() -> contextlib.ExitStack:
    """The watcher's source is in the engine, which `gpu-timing record` shares."""
    if (watcher := _native.operator_watcher()) is None:
        raise Error("`ops` needs Linux")
    names: dict[str, Any] = {"__name__": "gpu_timing._watch"}
    exec(compile(watcher[0], "<gpu_timing's watcher>", "exec"), names)  # noqa: S102
    find = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.c_char_p)(watcher[1])
    try:
        return cast("contextlib.ExitStack", names["watch"](importlib.import_module("torch"), find))
    except (ImportError, OSError) as error:
        raise Error(f"PyTorch's operators cannot be watched: {error}") from None


class Profile:
    """Turns regions on, on every thread, inside a `with` statement or from `start` to `finish`.

    At its end it waits for the device, prints its table on stderr, writes its files and sets `report`. `json` and
    `trace` are paths for the figures and for a Perfetto timeline. Where CUPTI is there and free, each region is traced
    and has its kernels, and with `ops=True`, each kernel has its PyTorch operators, shapes and modules. With
    `budget_percent=1`, events time only as many calls as cost 1 % of the run. `GPU_TIMING_*`
    variables come first.
    """

    def __init__(
        self,
        *,
        timer: Literal["auto", "events", "cupti"] = "auto",
        json: str | os.PathLike[str] | None = None,
        trace: str | os.PathLike[str] | None = None,
        budget_percent: float | None = None,
        ops: bool = False,
        table: bool = True,
        enabled: bool = True,
    ) -> None:
        self._options = (enabled, table, json, trace, "cupti" if ops else timer, budget_percent)
        if ops and (timer == "events" or budget_percent is not None):
            raise InvalidInput("`ops` needs tracing: leave out `timer` and `budget_percent`")
        self._has_ops = ops
        self._running: _native.Profile | None = None
        self.report: ProfileReport | None = None

    def start(self) -> "Profile":
        """Starts it. Keep the result: the profile finishes when it is freed, or at exit."""
        if self._running is not None:
            raise Error("the profile is already running")
        with contextlib.ExitStack() as watching:
            if self._has_ops and self._options[0]:
                watching.enter_context(_watch_operators())
            self._running = _native.Profile(*self._options)
            hooks, own = watching.pop_all(), weakref.ref(self)

        def set_tracing(on: bool) -> None:
            if (profile := own()) and profile._running:
                profile._running.set_tracing(on)

        _torch.listeners.append(set_tracing)
        hooks.callback(_torch.listeners.remove, set_tracing)
        hooks.enter_context(_tasks.followed())
        if _native.regions_are_on() and not _regions.is_profiled:
            _regions.is_profiled = True
            hooks.callback(setattr, _regions, "is_profiled", False)
        hooks.callback(_cut_short_if_failed, self._running, getattr(sys, "last_value", None))
        self._unhook = weakref.finalize(self, hooks.close)
        return self

    def finish(self) -> ProfileReport:
        """Ends it, and returns the figures."""
        running, self._running = self._started(), None
        self._unhook()
        self.report = build(ProfileReport, running.finish())
        if self._options[0]:
            _regions.warn_of_those_left_out()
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

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self._running is not None:
            if error is not None and not (isinstance(error, SystemExit) and not error.code):
                self._running.cut_short()
            self.finish()
