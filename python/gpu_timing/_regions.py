"""`region`, as a `with` statement and as a decorator.

`torch.compile` cannot break its graph for a `with` statement: it gives up on the whole function, which is then slower.
So in compiled code only a decorated function is timed, since the frame that is given up is ours.
"""

import contextlib
import functools
import inspect
import warnings
from collections.abc import Callable, Iterator
from typing import Any, cast

from . import _torch
from ._errors import TimingWarning
from ._native import Region, regions_are_on
from ._targets import On
from ._work import check_callable

is_profiled = False
"""Whether a `Profile` runs. `torch.compile` can read this, and compiles again when it changes."""

unopened: dict[str, Region] = {}
"""Those that have only a name, until any is opened. Making one would be a third of the cost of a region that is off."""
_MOST_UNOPENED = 4096
_has_left_out = False


def _breaks_the_graph() -> bool:
    """Whether a function that `torch.compile` is tracing is to be timed."""
    return is_profiled and not _torch.needs_one_graph()


@_torch.run_by_compiler
def _leave_out() -> None:
    global _has_left_out
    _has_left_out = True


def warn_of_those_left_out() -> None:
    """Warns once, after each compiling of a `with` statement."""
    global _has_left_out
    if _has_left_out:
        _has_left_out = False
        text = "`with gt.region(...)` has no row inside compiled code. To time that part, decorate a function."
        warnings.warn(TimingWarning(text, "compiled-region"), stacklevel=3)


def decorated(region: Region, function: Callable[..., Any]) -> Callable[..., Any]:
    if inspect.iscoroutinefunction(function):
        return functools.wraps(function)(_around_coroutine(region, function))
    check_callable("the region's function", function)
    # The call of a `contextmanager` runs none of its code. The `with` statement does.
    is_deferred = inspect.isgeneratorfunction(inspect.unwrap(function))

    @functools.wraps(function)
    def in_region(*arguments: object, **keywords: object) -> object:
        is_timed = (_breaks_the_graph() and not is_deferred) if _torch.is_compiling() else regions_are_on()
        if not is_timed:
            return function(*arguments, **keywords)
        if is_deferred:
            return _around_statement(region, function(*arguments, **keywords))
        with region:
            return function(*arguments, **keywords)

    return in_region


def _around_coroutine(region: Region, function: Callable[..., Any]) -> Callable[..., Any]:
    async def in_region(*arguments: object, **keywords: object) -> object:
        with region:
            return await function(*arguments, **keywords)

    return in_region


def _around_statement(region: Region, made: object) -> object:
    if not isinstance(made, contextlib.AbstractContextManager):
        return made

    def in_region() -> Iterator[object]:
        with region, made as value:
            yield value

    return contextlib.contextmanager(in_region)()


def region(name: str, *, on: On = None, label: object = None) -> Region:
    """Times a part of the program while a `Profile` runs. Use it in a `with` statement, or as a decorator.

    It is timed on PyTorch's or CuPy's current stream, unless `on` names another place. Calls with different labels get
    different rows.
    """
    if _torch.is_compiling():
        _leave_out()
        return cast("Region", contextlib.nullcontext())
    if unopened and on is None and label is None:
        try:
            return unopened[name]
        except (KeyError, TypeError):
            pass
    if not isinstance(name, str):
        raise TypeError(f'a region\'s name is text, as in `@region("step")`, and not {name!r}')
    made = Region(name, on, label)
    if on is None and label is None and not regions_are_on() and len(unopened) < _MOST_UNOPENED:
        unopened[name] = made
    return made
