"""Real PyTorch, Triton and CuPy, on a real GPU. torch.profiler gives the true times."""

import contextlib
import importlib.util
import statistics
from pathlib import Path

import pytest

import gpu_timing as gt

pytestmark = pytest.mark.filterwarnings("ignore::gpu_timing.TimingWarning")
EXAMPLES = Path(__file__).parents[1] / "examples"
CYCLES = 200_000


def profiled_s(torch, work):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(9):
            work()
        torch.cuda.synchronize()
    times_us = [event.device_time for event in profile.events() if event.device_type.name == "CUDA"]
    assert len(times_us) == 9
    return statistics.median(times_us) / 1e6


def kinds(times):
    return [doubt.kind for doubt in times.doubts]


def test_tracing_and_torch_profiler_take_turns(torch):
    def work():
        torch.cuda._sleep(CYCLES)

    truth_s = pytest.approx(gt.measure(work).cold.median_s, rel=0.03)
    for _ in range(2):
        assert gt.explain(work).kernels[0].counters
        assert profiled_s(torch, work) == truth_s
        assert gt.measure(work, timer="cupti").cold.median_s == truth_s
        assert profiled_s(torch, work) == truth_s
        with gt.Profile(timer="cupti", table=False) as profile, gt.region("step"):
            work()
        assert profile.report.regions[0].busy_total_ns / 1e9 == truth_s
    with torch.profiler.profile(), pytest.raises(gt.Error, match=r"torch\.profiler is running"):
        gt.measure(work, timer="cupti")
    with open("/proc/self/maps") as maps:
        assert len({line.split()[-1] for line in maps if "libcupti" in line}) == 1


def test_torch_profiler_works_inside_a_default_profile(torch):
    def work():
        with gt.region("step"):
            torch.cuda._sleep(CYCLES)

    # Until then, a region is on the host.
    torch.cuda.init()
    with gt.Profile(table=False) as profile:
        for _ in range(2):
            work()
            theirs_s = profiled_s(torch, work)
        work()
    [row] = profile.report.regions
    assert (row.calls, row.timed_calls) == (21, 3)
    assert row.busy_total_ns / 3e9 == pytest.approx(theirs_s, rel=0.03)


def test_a_graph_is_captured_on_the_default_stream_and_the_memory_comes_back(torch):
    import cupy

    x, y = torch.ones(1 << 24, device="cuda"), cupy.ones(1 << 24, "float32")
    before = torch.cuda.memory_allocated()
    gt.do_bench(lambda: x.mul_(1))
    assert torch.cuda.memory_allocated() == before
    times = gt.measure(lambda: torch.nn.functional.dropout(x), graph=True)
    assert times.graph.median_s == pytest.approx(times.hot.median_s, rel=0.1)
    with cupy.cuda.Stream():
        times = gt.measure(lambda: cupy.add(y, 1, out=y), graph=True)
    assert times.graph.median_s == pytest.approx(times.hot.median_s, rel=0.1)


def test_a_profile_leaves_no_part_of_a_compiled_function_uncompiled(torch_on_cpu):
    torch, compiled = torch_on_cpu, []

    @gt.region("decorated")
    def layer(x):
        with gt.region("inside"):
            return x.sin()

    @gt.region("deferred")
    @contextlib.contextmanager
    def scope():
        yield

    def model(x):
        with gt.region("outside"):
            x = layer(x.cos())
        with scope():
            return x.tan()

    def backend(module, _):
        compiled.extend(node.target for node in module.graph.nodes if node.op == "call_method")
        return module

    with pytest.warns(gt.TimingWarning, match="decorate a function"), gt.Profile(table=False) as profile:
        torch.compile(model, backend=backend)(torch.ones(4))
    assert compiled == ["cos", "sin", "tan"]
    assert [row.path for row in profile.report.regions] == [["decorated"]]


def test_a_region_compiles_to_nothing_where_it_is_off_or_may_not_break_the_graph(torch_on_cpu):
    torch, graphs = torch_on_cpu, []

    @gt.region("decorated")
    def layer(x):
        with gt.region("inside"):
            return x.sin()

    compiled = torch.compile(lambda x: layer(x) * 2, fullgraph=True, backend=lambda it, _: graphs.append(it) or it)
    compiled(torch.ones(4))
    assert len(graphs) == 1
    with gt.Profile(table=False) as profile:
        compiled(torch.ones(4))
    assert profile.report.regions == []


def test_a_pool_of_idle_streams_is_not_taken_for_other_threads(scripts, torch):
    scripts.write("""
        import torch
        x = torch.ones(1 << 24, device="cuda")
        with torch.cuda.stream(torch.cuda.Stream()):
            x.mul_(1)
        print({doubt.kind for _ in range(20) for doubt in gt.measure(lambda: x.mul_(1)).doubts})
    """)
    kinds = scripts.run("bench.py").stdout
    assert not any(kind in kinds for kind in ("other-threads", "traced")), kinds


def test_each_librarys_current_stream_is_timed(torch):
    import cupy

    x, y, stream = torch.ones(1 << 22, device="cuda"), cupy.ones(1 << 22, "float32"), torch.cuda.Stream()
    usual_s = pytest.approx(gt.measure(lambda: x + x).cold.median_s, rel=0.05)
    with torch.cuda.stream(stream):
        assert gt.measure(lambda: x + x).cold.median_s == usual_s
        assert gt.measure(lambda: x + x, graph=True).graph
        assert gt.measure(lambda: x + x, on=torch.cuda.default_stream()).cold.median_s == usual_s
    with cupy.cuda.Stream(non_blocking=True) as own:
        assert gt.measure(lambda: y + y).cold.median_s == pytest.approx(
            gt.measure(lambda: y + y, on=own).cold.median_s, rel=0.05
        )


def test_the_allocator_and_the_collector_change_no_time(torch):
    x = torch.ones(1 << 26, device="cuda")

    def litters():
        cycle = [x + x]
        cycle.append(cycle)

    usual_s = gt.measure(lambda: x + x).cold.median_s
    torch.cuda.empty_cache()
    assert gt.measure(litters).cold.median_s == pytest.approx(usual_s, rel=0.03)
    assert "includes-host-time" in kinds(gt.measure(lambda: x.sum().item()))
    assert "traced" in kinds(gt.measure(lambda: (torch.cuda.empty_cache(), x + x)))


@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
def test_a_first_call_may_compile(torch, mode):
    gt.use_in_inductor()
    x = torch.ones(1 << 24, device="cuda")
    compiled = torch.compile(lambda x: (x.sin() + x).relu(), mode=mode)
    first, again = gt.measure(lambda: compiled(x)), gt.measure(lambda: compiled(x))
    assert first.cold.median_s == pytest.approx(again.cold.median_s, rel=0.05)
    assert "includes-host-time" not in kinds(first)


def test_inductor_tunes_by_do_bench_and_a_region_survives_compiling(torch, monkeypatch):
    from gpu_timing import _autotuners

    results, do_bench = [], _autotuners.do_bench
    monkeypatch.setattr(_autotuners, "do_bench", lambda *a, **k: results.append(do_bench(*a, **k)) or results[-1])
    gt.use_in_inductor()

    model = torch.compile(gt.region("inside")(lambda x: x.cos() * 3))
    x = torch.zeros(1 << 20, device="cuda")
    assert torch.compile(lambda x: x.cos() * 5, options={"max_autotune_pointwise": True})(x)[0] == 5
    assert len(results) > 1
    assert model(x)[0] == 3
    with gt.Profile(table=False) as profile:
        model(x)
    (row,) = profile.report.regions
    assert (row.path, row.timed_calls, [it.name[:6] for it in row.kernels]) == (["inside"], 1, ["triton"])


def test_a_transformer_step_is_launch_bound_and_its_regions_have_its_kernels(torch):
    specification = importlib.util.spec_from_file_location("transformer", EXAMPLES / "transformer.py")
    example = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(example)
    assert "launch-bound" in kinds(gt.measure(example.step))
    with gt.Profile(timer="cupti", table=False) as profile:
        example.step()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as theirs:
        example.step()
        torch.cuda.synchronize()
    launches = {row.path[0]: sum(kernel.launches for kernel in row.kernels) for row in profile.report.regions}
    assert launches.keys() == {"forward", "backward"}
    assert sum(launches.values()) == sum(event.device_type.name == "CUDA" for event in theirs.events())


def test_the_softmax_example_runs(torch, scripts):
    stdout = scripts.run(EXAMPLES / "softmax.py").stdout
    assert all(words in stdout for words in ("float16", "÷ variant=torch", "8 states measured")), stdout


def test_the_peak_counts_a_pools_memory_and_leaves_pytorchs_own_peak_alone(torch):
    x = torch.ones(1 << 20, device="cuda")
    torch.empty(1 << 28, device="cuda")
    own_peak = torch.cuda.max_memory_allocated()
    assert gt.explain(lambda: (x + 1) * 2).peak_bytes == 8 << 20
    assert torch.cuda.max_memory_allocated() == own_peak
    assert not torch._C._cuda_isHistoryEnabled()


def test_cupys_kernel_has_its_peak_and_its_lines(torch):
    import cupy

    source = (Path(__file__).parents[2] / "end-to-end/stand-in-cuda/src/gather.cu").read_text()
    gather, x = cupy.RawKernel(source, "gather", options=("-lineinfo",)), cupy.zeros(1 << 26, "f")
    times = gt.explain(lambda: gather((4096,), (256,), (x, cupy.empty(1 << 20, "f"), cupy.uint64(x.size - 1))))
    assert (times.peak_bytes, times.kernels[0].lines[0].line) == (4 << 20, 3)


def test_torch_profiler_works_before_and_after_lines_are_sampled(torch):
    import cupy

    source = (Path(__file__).parents[2] / "end-to-end/stand-in-cuda/src/gather.cu").read_text()
    gather, x = cupy.RawKernel(source, "gather", options=("-lineinfo",)), cupy.zeros(1 << 26, "f")

    def launch():
        gather((4096,), (256,), (x, x, cupy.uint64(x.size - 1)))

    for _ in range(2):
        with torch.profiler.profile() as profile:
            launch()
            torch.cuda.synchronize()
        assert [event.count for event in profile.key_averages() if event.key == "gather"] == [1]
        assert gt.explain(launch).kernels[0].lines


def test_a_graph_is_still_traced_after_lines_are_sampled(torch):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        torch.cuda._sleep(CYCLES)
    truth_s = pytest.approx(gt.measure(graph.replay).cold.median_s, rel=0.05)
    for _ in range(2):
        assert gt.explain(graph.replay).kernels[0].time_s == truth_s
        assert gt.measure(graph.replay, timer="cupti").cold.median_s == truth_s
        with gt.Profile(timer="cupti", table=False) as profile:
            for name in ("first", "second", "first"):
                with gt.region(name):
                    graph.replay()
        first, second = profile.report.regions
        assert (first.busy_total_ns / 2e9, second.busy_total_ns / 1e9) == (truth_s, truth_s)
