"""`@benchmark` and `main`, in scripts as users run them."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import gpu_timing as gt

QUICK = ("--max-time", "0.01")
NAPS = """
    import enum
    Layout = enum.Enum("Layout", "ROW COLUMN")

    @gt.benchmark(axes={"n": gt.pow2([1]), "kind": [float, Layout.ROW, None, True], "rate": [0.5]}, on=gt.Host)
    def typed(bench, n, kind, rate):
        print("printed")
        bench.items(n).reads(memoryview(b"1234"), 4).column("Given", f"{n!r} {kind!r} {rate!r}")
        bench.run(list)

    @gt.benchmark(axes={"how": {"short": 0.001, "long": 0.01}}, baseline={"how": "long"}, on=gt.Host, tags=["slow"])
    def nap(bench, how):
        bench.run(lambda: time.sleep(how * FACTOR))

    gt.main()
"""


def states(text):
    return [state for benchmark in json.loads(text)["benchmarks"] for state in benchmark["states"]]


@pytest.fixture
def naps(scripts):
    scripts.write("    FACTOR = 1" + NAPS)
    return scripts


def test_axes_show_by_name_and_arrive_as_themselves(naps):
    ended = naps.run("bench.py", "typed", *QUICK, "--html", "page.html", "--json", "results.json")
    for words in ("2^1", "2 <class 'float'> 0.5", "2 <Layout.ROW: 1> 0.5", "2 None 0.5", "2 True 0.5", "Bytes/s"):
        assert words in ended.stdout
    assert "printed" in ended.stderr
    assert "printed" not in ended.stdout
    names = [state["name"] for state in states((naps.folder / "results.json").read_text())]
    assert [name.split("kind=")[1].split()[0] for name in names] == ["float", "ROW", "None", "True"]
    assert "&lt;class" in (naps.folder / "page.html").read_text()


def test_flags_select_and_override(naps):
    flags = ("-b", "typed", "-a", "kind=row", "-a", "n=[3,5]", *QUICK)
    assert "5 <Layout.ROW: 1> 0.5" in naps.run("bench.py", *flags).stdout
    assert "did you mean `ROW`" in naps.run("bench.py", "-a", "kind=rows", status=2).stderr
    assert "÷ how=long" in naps.run("bench.py", "--tag", "slow", *QUICK).stdout
    assert "2 passed" in naps.run("bench.py", "--test").stdout
    assert "--save-baseline" in naps.run("bench.py", "--help").stdout
    naps.run("bench.py", "--no-such-flag", status=2)


def test_a_slowdown_is_found_against_a_baseline_or_another_script(naps):
    flags = ("nap", "-a", "how=long", "--repeats", "2", *QUICK)
    naps.run("bench.py", *flags, "--save-baseline", "main")
    assert list((naps.folder / ".gpu-timing/baselines/main/python/bench").glob("nap-*.json"))
    (naps.folder / "bench.py").rename(naps.folder / "old.py")
    naps.write("    FACTOR = 5" + NAPS)
    assert "slower" in naps.run("bench.py", *flags, "--baseline", "main", status=1).stdout
    assert "slower" in naps.run("bench.py", "nap", "-a", "how=long", *QUICK, "--against", "old.py", status=1).stdout


def test_a_crash_a_hang_or_an_exception_costs_one_state(scripts):
    scripts.write("""
        KINDS = {"crash": os.abort, "hang": lambda: time.sleep(99), "raise": lambda: 1 / 0, "exit": sys.exit, "": int}

        @gt.benchmark(axes={"fault": KINDS}, on=gt.Host)
        def faulty(bench, fault):
            bench.run(fault)

        @gt.benchmark(on=gt.Host)
        def skipped(bench):
            return bench.skip("not today")

        gt.main()
    """)
    ended = scripts.run("bench.py", "--hang-timeout", "3", *QUICK, status=1)
    for words in ("crashed", "hung", "ZeroDivisionError: division by zero (bench.py:5)", "SystemExit", "not today"):
        assert words in ended.stdout
    assert "1 state measured" in ended.stdout
    assert 'bench.py", line 5, in <lambda>' in ended.stderr


@pytest.mark.parametrize("flags", [(), ("--no-isolate",)])
def test_ctrl_c_keeps_the_states_that_finished(scripts, flags):
    scripts.write("""
        @gt.benchmark(axes={"seconds": [0, 999]}, on=gt.Host)
        def nap(bench, seconds):
            if seconds:
                print("ready", file=sys.stderr, flush=True)
            bench.run(lambda: time.sleep(seconds))

        gt.main()
    """)
    process = scripts.start("bench.py", "--json", "results.json", *QUICK, *flags)
    assert process.stderr.readline() == "ready\n"
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait(timeout=60) == 130
    assert len(states((scripts.folder / "results.json").read_text())) == 1


@pytest.mark.parametrize("start", [("bench.py",), ("-O", "-X", "utf8", "-m", "bench"), ("-uOmbench",)])
@pytest.mark.parametrize("flags", [(), ("--no-isolate",)])
def test_a_state_runs_as_the_script_was_started(scripts, start, flags):
    scripts.write("""
        import argparse, threading
        parser = argparse.ArgumentParser()
        parser.add_argument("--own", required=True)
        own, rest = parser.parse_known_args()
        os.chdir("..")

        @gt.benchmark(on=gt.Host)
        def where(bench):
            bench.column("Seen", f"{own.own} {__debug__} {threading.current_thread().name}").run(int)

        gt.main(rest)
    """)
    assert f"7 {start == ('bench.py',)} MainThread" in scripts.run(*start, "--own", "7", *QUICK, *flags).stdout


def test_a_program_with_no_benchmark_or_no_script_says_so(scripts):
    scripts.write("gt.main()")
    assert "no `@benchmark` function" in scripts.run("bench.py", status=2).stderr
    typed = subprocess.run(
        [sys.executable], input="import gpu_timing; gpu_timing.main()", text=True, capture_output=True, check=False
    )
    assert "there is no script" in typed.stderr


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"axes": {"m": [1]}}, "a parameter for each axis"),
        ({"axes": {"n": "abc"}}, "give a list"),
        ({"axes": {"n": {1, 2}}}, "fixed order"),
        ({"axes": {"n": [object()]}}, "has no name"),
        ({"axes": {"n": [lambda: 1]}}, "dict of names"),
        ({"axes": {"n": [1, "1"]}}, "shares the name"),
        ({"axes": {"n": [float("inf")]}}, "not finite"),
        ({"axes": {"n": iter(int, 1)}}, "1,000,000"),
        ({"axes": {("n", "m"): [1]}}, "a tuple of 2"),
        ({"axes": {"n": [1]}, "on": 0}, "can only be `Host`"),
        ({"axes": {"n": [1]}, "cach": "warm"}, "did you mean `cache`"),
    ],
)
def test_a_mistake_is_refused_where_it_is_declared(keywords, words):
    with pytest.raises((TypeError, gt.InvalidInput), match=words):
        gt.benchmark(**keywords)(lambda bench, n: None)


def test_axes_can_move_together_and_a_bench_ends_with_its_state(scripts):
    scripts.write("""
        kept = []

        @gt.benchmark(axes={("m", "kind"): [(1, int), (2, str)]}, on=gt.Host)
        def zipped(bench, m, kind):
            kept.append(bench)
            kept[0].column("Made", repr(kind(m))).run(int)

        gt.main()
    """)
    stdout = scripts.run("bench.py", *QUICK, status=1).stdout
    assert "1 state measured" in stdout
    assert "a state that has ended" in stdout


def test_the_wheel_installs_the_command_and_the_example_runs(scripts):
    scripts.run(Path(__file__).parents[1] / "examples/on_host.py", *QUICK, "--json", "results.json")
    command = Path(gt.__file__).parents[1] / "bin/gpu-timing"
    command = command if command.exists() else Path(sys.executable).with_name("gpu-timing")
    assert "fsum" in scripts.run(command, "report", "results.json").stdout
    assert "absent.json" in scripts.run(command, "compare", "absent.json", "results.json", status=2).stderr


def test_an_axis_gives_its_numbers_as_they_were_written(scripts):
    scripts.write("""
        @gt.benchmark(axes={"scale": [1, 2.5]}, on=gt.Host)
        def scaled(bench, scale):
            bench.skip(f"it is {scale!r}.")

        gt.main()
    """)
    stdout = scripts.run("bench.py").stdout
    assert all(words in stdout for words in ("it is 1.\n", "it is 2.5.")), stdout
