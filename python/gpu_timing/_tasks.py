"""Gives each asyncio task its own open regions."""

import contextlib
import contextvars
import importlib
from collections.abc import Iterator
from typing import Any

from ._native import switch_regions

OPEN: contextvars.ContextVar[tuple[int, ...]] = contextvars.ContextVar("gpu_timing regions", default=())
"""The calls that are open in this task, from the outermost."""


@contextlib.contextmanager
def followed() -> Iterator[None]:
    """Meanwhile, what a task launches is in its own regions. asyncio has no hook for a turn, so it is wrapped."""
    handle: Any = importlib.import_module("asyncio").Handle
    run = handle._run

    def run_in_its_regions(turn: Any) -> None:
        before = switch_regions(turn._context.get(OPEN, ()))
        try:
            run(turn)
        finally:
            switch_regions(before)

    handle._run = run_in_its_regions
    try:
        yield
    finally:
        if handle._run is run_in_its_regions:
            handle._run = run
