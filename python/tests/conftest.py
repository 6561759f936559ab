"""Fixtures. A test that needs a device is skipped without one, unless `--require` makes that a failure."""

import ctypes
import signal
import subprocess
import sys
import textwrap
import threading
from pathlib import Path

import pytest
from driver import Driver


def pytest_addoption(parser):
    parser.addoption("--require", default="", help="`cuda`, `torch` or both, with a comma: what must not be skipped")


def pytest_configure():
    # A shell's background job ignores Ctrl-C, and the scripts that the tests interrupt would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def missing(request, what, reason):
    (pytest.fail if what in request.config.getoption("--require").split(",") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def cuda(request):
    try:
        return Driver(ctypes.CDLL("libcuda.so.1"))
    except OSError as error:
        missing(request, "cuda", f"there is no CUDA driver: {error}")


@pytest.fixture(scope="session")
def torch(request):
    try:
        import torch
    except ImportError:
        missing(request, "torch", "PyTorch is not installed")
    if not torch.cuda.is_available():
        missing(request, "torch", "PyTorch has no GPU")
    return torch


class Scripts:
    """Writes and runs scripts in a folder of their own."""

    def __init__(self, folder):
        self.folder = folder
        self.started = []

    def write(self, source, name="bench.py"):
        top = f"import os, sys, time\nsys.path.append({str(Path(__file__).parent)!r})\nimport gpu_timing as gt\n"
        (self.folder / name).write_text(top + textwrap.dedent(source))

    def start(self, *arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        process = subprocess.Popen([sys.executable, *arguments], cwd=self.folder, start_new_session=True, **pipes)
        self.started.append(process)
        return process

    def kill(self):
        for process in self.started:
            process.kill()

    def run(self, *arguments, status=0):
        process = self.start(*arguments)
        stdout, stderr = process.communicate(timeout=200)
        assert process.returncode == status, stdout + stderr
        return subprocess.CompletedProcess(arguments, status, stdout, stderr)


@pytest.fixture
def scripts(tmp_path):
    """A script that hangs is killed, which fails its test."""
    scripts = Scripts(tmp_path)
    limit = threading.Timer(200, scripts.kill)
    limit.start()
    yield scripts
    limit.cancel()
    scripts.kill()
