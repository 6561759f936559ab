"""CUDA through the bare driver, so that it runs on the stand-in too."""

import ctypes
import itertools
import os
import sys
import threading
import types

import pytest
from driver import Stream, is_spin

import gpu_timing as gt

pytestmark = pytest.mark.filterwarnings("ignore::gpu_timing.TimingWarning")


@pytest.fixture
def libraries(cuda, monkeypatch):
    """Makes it seem that PyTorch or CuPy is imported, with these current streams."""

    def pretend(torch=None, cupy=None):
        space = types.SimpleNamespace
        torch_cuda = space(
            is_initialized=lambda: True, current_device=int, current_stream=lambda _: space(cuda_stream=torch)
        )
        cupy_cuda = space(get_current_stream=lambda: space(ptr=cupy), get_device_id=int)
        modules = {
            "torch": None if torch is None else space(version=space(cuda="13"), cuda=torch_cuda),
            "cupy": None if cupy is None else space(is_available=lambda: True, cuda=cupy_cuda),
        }
        for name, module in modules.items():
            monkeypatch.setitem(sys.modules, name, module)

    return pretend


def test_a_stream_is_an_object_or_a_handle(cuda):
    for on, handle in [(cuda.stream, None), (cuda.stream.handle, None), (0, 0), (Stream(0), 0)]:
        times = gt.measure(lambda handle=handle: cuda.spin(20, handle), on=on)
        assert is_spin(times.cold.median_s, 20), times
        assert times.hot.calls_per_sample > 1
        assert not times.on_host


def test_the_default_is_the_imported_librarys_stream(cuda, libraries):
    own = cuda.stream.handle
    for torch, cupy in [(own, None), (None, own), (0, own), (own, 0), (own, own)]:
        libraries(torch, cupy)
        assert is_spin(gt.measure(lambda: cuda.spin(5), no_batch=True).cold.median_s, 5)
    libraries(own, own + 4096)
    with pytest.raises(gt.InvalidInput, match="different current streams"):
        gt.measure(print)


def test_work_on_another_stream_gets_no_time(cuda):
    with pytest.raises(gt.Error, match=r"no work reached the timed stream.*`on=`"):
        gt.measure(lambda: cuda.spin(20), on=0)


@pytest.mark.parametrize("error", [KeyError("mine"), KeyboardInterrupt()])
def test_an_exception_behind_the_gate_leaves_it_open(cuda, error):
    calls = itertools.count()

    def fails():
        cuda.spin(5)
        if next(calls) == 20:
            raise error

    with pytest.raises(type(error)) as caught:
        gt.measure(fails, on=cuda.stream)
    assert caught.value is error
    cuda.wait()


def test_work_that_waits_while_it_holds_the_gil_is_let_go(cuda):
    holding = ctypes.PyDLL("libcuda.so.1")
    times = gt.measure(lambda: (cuda.spin(5), holding.cuCtxSynchronize()), on=cuda.stream, max_time=0.05)
    assert "includes-host-time" in [doubt.kind for doubt in times.doubts]


def test_other_threads_run_while_the_device_does(cuda):
    # The work never lets go of the GIL, and with this interval nor is it made to.
    holding, interval, ran, seen = type(cuda)(ctypes.PyDLL("libcuda.so.1")), sys.getswitchinterval(), [], []
    timer = threading.Timer(0.01, ran.append, [1])
    sys.setswitchinterval(1000)
    try:
        timer.start()
        gt.measure(lambda: (holding.spin(5000), seen.extend(ran)), on=holding.stream, no_batch=True)
    finally:
        sys.setswitchinterval(interval)
    assert seen


def test_the_fastest_is_found_and_a_kernel_is_explained(cuda):
    race = gt.fastest([30, 10, 20], cuda.spin, on=cuda.stream)
    assert race.best == 10
    assert all(is_spin(times.median_s, micros) for micros, times in race.times), race
    [kernel] = gt.explain(lambda: cuda.spin(50), on=cuda.stream).kernels
    assert (kernel.name, kernel.grid, kernel.findings[0].kind) == ("spin", (1, 1, 1), "small-grid")


def test_do_bench_has_tritons_return_modes(cuda, libraries):
    libraries(torch=cuda.stream.handle)
    tensor, gradients = types.SimpleNamespace(grad=1), set()

    def work():
        gradients.add(tensor.grad)
        tensor.grad = 1
        cuda.spin(20)

    for mode in ("min", "median", "mean"):
        assert is_spin(gt.do_bench(work, 25, 100, [tensor], None, mode) / 1e3, 20)
    assert gradients == {None}
    median, low, high = gt.do_bench(work, quantiles=(0.5, 0.2, 0.8))
    assert 0.02 < low <= median <= high < 0.022
    assert isinstance(gt.do_bench(work, quantiles=[0.5]), float)
    assert min(gt.do_bench(work, return_mode="all")[1:]) > 0.02
    assert gt.do_bench(work, return_mode="max") > 0.02
    for keywords in ({"return_mode": "mode"}, {"quantiles": [50]}, {"rep": -1}):
        with pytest.raises(ValueError, match=next(iter(keywords))):
            gt.do_bench(work, **keywords)


def test_inductors_hook_gets_the_median(cuda, libraries, monkeypatch):
    libraries(torch=cuda.stream.handle)
    hooks = {}
    inductor = types.SimpleNamespace(
        benchmarker=types.SimpleNamespace(),
        register_benchmarker=lambda kind, hook, override: hooks.update({kind: hook}),
    )
    monkeypatch.setitem(sys.modules, "torch._inductor.runtime.benchmarking", inductor)
    gt.use_in_inductor()
    assert is_spin(hooks["cuda"](None, lambda: cuda.spin(20), warmup=25, rep=40, other=1) / 1e3, 20)


@pytest.mark.parametrize("timer", ["events", "cupti"])
def test_regions_are_timed_on_the_current_stream(cuda, libraries, timer):
    libraries(torch=cuda.stream.handle)
    cuda.spin(1)
    with gt.Profile(timer=timer, table=False) as profile:
        for _ in range(5):
            with gt.region("step"):
                cuda.spin(2000)
    [row] = profile.report.regions
    assert (row.path, row.device, row.timed_calls) == (["step"], "cuda:0", 5)
    assert row.span_min_ns > 1_990_000
    assert [(kernel.name, kernel.launches) for kernel in row.kernels] == [("spin", 5)] * (timer == "cupti")


def test_a_backward_pass_is_in_the_region_of_the_thread_that_waits_for_it(cuda):
    def backward(inner):
        with open("/proc/thread-self/comm", "w") as name:
            name.write("pt_autograd_0")
        cuda.bind()
        inner(cuda.spin)(10)

    def report(inner):
        with gt.Profile(timer="cupti", table=False) as profile, gt.region("backward", on=cuda.stream):
            thread = threading.Thread(target=backward, args=[inner])
            thread.start()
            thread.join()
        return {row.path[-1]: len(row.kernels) for row in profile.report.regions}, " ".join(profile.report.notes)

    assert report(lambda work: work) == ({"backward": 1}, "")
    kernels, notes = report(gt.region("hook", on=cuda.stream))
    assert kernels == {"backward": 0, "hook": 1}
    assert "Part of a backward pass" in notes


def test_cupti_is_taken_only_from_an_idle_torch_profiler(cuda, scripts):
    scripts.write("""
        import ctypes, types
        from driver import Driver
        cuda, subscriber = Driver(), ctypes.c_void_p()
        gt.Profile(timer="cupti", table=False).start().finish()
        cupti = ctypes.CDLL(next(line.split()[-1] for line in open("/proc/self/maps") if "libcupti" in line) \\
            if "STAND_IN_CUDA" not in os.environ else "libcuda.so.1")
        callback = ctypes.CFUNCTYPE(None)(print)
        assert cupti.cuptiSubscribe(ctypes.byref(subscriber), callback, None) == 0
        for is_running in (None, True, False):
            if is_running is not None:
                sys.modules["torch.autograd.profiler"] = types.SimpleNamespace(_is_profiler_enabled=is_running)
            try:
                with gt.Profile(timer="cupti", table=False) as profile, gt.region("step", on=cuda.stream):
                    cuda.spin(10)
                print(profile.report.regions[0].kernels[0].name)
            except gt.Error as error:
                print(error)
    """)
    other_tool, running, idle = scripts.run("bench.py").stdout.splitlines()
    assert "already has a subscriber" in other_tool
    assert "torch.profiler is running" in running
    assert idle == "spin"


def test_a_script_that_has_opened_the_device_does_not_share_it_with_its_worker(cuda, scripts, monkeypatch):
    monkeypatch.setenv("STAND_IN_CUDA_FOLDER", str(scripts.folder))
    scripts.write("""
        from driver import Driver
        cuda = Driver()

        @gt.benchmark(axes={"micros": [10, 20]}, baseline={"micros": 10})
        def spin(bench, micros):
            bench.run(lambda: cuda.spin(micros, 0))
            bench.column("Notes there", " ".join(doubt.kind for doubt in bench.measurement.doubts))

        @gt.benchmark
        def on_a_stream(bench):
            with gt.region("outside"):
                bench.run(gt.region("inside", on=cuda.stream)(lambda: cuda.spin(30)), on=cuda.stream)

        gt.main()
    """)
    stdout = scripts.run("bench.py", "--explain").stdout
    assert all(words in stdout for words in ("3 states measured", "inside", "1 block")), stdout
    # This process has the device open too, which only the stand-in hides from another folder.
    assert ("shared-device" in stdout) == ("STAND_IN_CUDA" not in os.environ), stdout
