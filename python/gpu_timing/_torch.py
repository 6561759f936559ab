"""Hears when PyTorch's profiler starts and stops, and when its compiler is tracing.

CUPTI serves one tool at a time, and that profiler does not say when it takes it. So the two functions by which it does
are wrapped, as soon as PyTorch is imported.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from . import _native

T = TypeVar("T")

listeners: list[Callable[[bool], None]] = []
"""Each is told whether CUPTI is free again, or is about to be taken."""

is_compiling: Callable[[], bool] = bool
"""Whether `torch.compile` is tracing the caller."""


def run_by_compiler(function: Callable[[], T]) -> Callable[[], T]:
    """As `torch.compiler.assume_constant_result`: the compiler calls the function, and does not trace it."""
    function.__dict__["_dynamo_marked_constant"] = True
    return function


@run_by_compiler
def needs_one_graph() -> bool:
    """Whether the function that is being compiled may not have its graph broken."""
    return bool(sys.modules["torch._dynamo.symbolic_convert"].InstructionTranslator.current_tx().one_graph)


def _wrap(profiler: Any) -> None:
    prepare, disable = profiler._prepare_profiler, profiler._disable_profiler
    is_running = bool(getattr(profiler, "_is_profiler_enabled", False))
    if is_running:
        _native.set_torch_profiler(True)

    @functools.wraps(prepare)
    def preparing(*arguments: object, **keywords: object) -> object:
        nonlocal is_running
        for listener in listeners:
            listener(False)
        is_running = True
        _native.set_torch_profiler(True)
        return prepare(*arguments, **keywords)

    @functools.wraps(disable)
    def disabling() -> object:
        nonlocal is_running
        try:
            return disable()
        finally:
            if is_running:
                is_running = False
                _native.set_torch_profiler(False)
                for listener in listeners:
                    listener(True)

    profiler._prepare_profiler, profiler._disable_profiler = preparing, disabling


class _Watcher:
    """A finder that finds nothing. It is only there to be asked about PyTorch's modules, as they are imported."""

    has_wrapped = False

    def find_spec(self, name: str, *_: object) -> None:
        if name.startswith("torch."):
            self.look()

    def look(self) -> None:
        global is_compiling
        profiler = sys.modules.get("torch.autograd.profiler")
        if not self.has_wrapped and all(hasattr(profiler, name) for name in ("_prepare_profiler", "_disable_profiler")):
            self.has_wrapped = True
            _wrap(profiler)
        is_compiling = getattr(sys.modules.get("torch.compiler"), "is_dynamo_compiling", bool)


_WATCHER = _Watcher()
_WATCHER.look()
sys.meta_path.insert(0, _WATCHER)
