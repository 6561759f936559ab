"""`region` and `Profile` on the host."""

import asyncio
import contextlib
import json
import pickle
import threading
import time

import pytest

import gpu_timing as gt


def counts(report):
    return {"/".join(row.path): row.calls for row in report.regions}


def test_regions_nest_as_statements_and_decorators(tmp_path, capfd):
    @gt.region("inner", on=gt.Host)
    def inner(depth):
        """Its own words."""
        time.sleep(0.001)
        return inner(depth - 1) if depth else "result"

    assert (inner(0), inner.__doc__) == ("result", "Its own words.")
    with gt.Profile(json=tmp_path / "profile.json", trace=tmp_path / "trace.json") as profile:
        inner(0)
        profile.reset()
        for label in (1, 1, "b"):
            with gt.region("outer", on=gt.Host, label=label):
                inner(0)
        inner(1)
        assert profile.last("inner") >= 0.001
        assert profile.snapshot().unfinished
    expected = {"outer[1]": 2, "outer[1]/inner": 2, "outer[b]": 1, "outer[b]/inner": 1, "inner": 1, "inner/inner": 1}
    assert counts(profile.report) == expected
    assert str(profile.report).strip() == capfd.readouterr().err.strip()
    assert profile.report.to_dicts() == json.loads((tmp_path / "profile.json").read_text())["regions"]
    assert "outer[b]" in (tmp_path / "trace.json").read_text()


def test_one_region_serves_many_threads_and_lets_exceptions_through():
    shared, together = gt.region("shared", on=gt.Host), threading.Barrier(4)

    def enter():
        with pytest.raises(KeyError), shared:
            raise KeyError(together.wait())

    with gt.Profile(table=False) as profile:
        threads = [threading.Thread(target=enter) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert counts(profile.report) == {"shared": 4}


def test_a_region_that_is_off_touches_neither_its_place_nor_its_label():
    class Untouchable:
        def __str__(self):
            return pytest.fail("it was made text")

    with gt.Profile(enabled=False) as profile, gt.region("off", on="nowhere", label=Untouchable()):
        pass
    assert profile.report.regions == []


def test_each_task_has_its_own_parent():
    @gt.region("request", on=gt.Host)
    async def request():
        await asyncio.sleep(0.01)
        with gt.region("reply"):
            await asyncio.sleep(0)

    async def serve():
        with gt.Profile(table=False) as profile, gt.region("serve", on=gt.Host):
            await asyncio.gather(*(request() for _ in range(100)))
        return profile.report

    run, report = asyncio.Handle._run, asyncio.run(serve())
    assert counts(report) == {"serve": 1, "serve/request": 100, "serve/request/reply": 100}
    assert report.regions[1].span_min_ns > 9e6, "a wait is in the time"
    assert (report.notes, asyncio.Handle._run) == ([], run)


def test_a_region_over_a_context_manager_covers_its_statement():
    @gt.region("managed", on=gt.Host)
    @contextlib.contextmanager
    def managed():
        yield "value"

    with gt.Profile(table=False) as profile, managed() as value, gt.region("inside"):
        assert value == "value"
    assert counts(profile.report) == {"managed": 1, "managed/inside": 1}


def test_generators_in_regions_of_one_name_each_close_their_own():
    def reader():
        with gt.region("read"):
            yield

    list(reader())
    with gt.Profile(table=False) as profile:
        outer, inner = reader(), reader()
        next(outer), next(inner)
        list(outer)
        closed = [row.path for row in profile.snapshot().regions if row.calls]
        list(inner)
    assert closed == [["read"]]


def test_a_region_can_be_pickled():
    with gt.Profile(table=False) as profile, pickle.loads(pickle.dumps(gt.region("sent", label=3))):
        pass
    assert counts(profile.report) == {"sent[3]": 1}


def test_misuse_is_named():
    def generator():
        yield

    with pytest.raises(TypeError, match="generator"):
        gt.region("late")(generator)
    with pytest.raises(TypeError, match="name"):
        gt.region(print)
    with pytest.raises(TypeError, match="name"):
        gt.region(["step"])
    with pytest.raises(ValueError, match="'events' or 'cupti'"):
        gt.Profile(timer="nsys").start()
    with pytest.raises(gt.Error, match="not running"):
        gt.Profile().snapshot()
    with gt.Profile(table=False), pytest.raises(gt.Error, match="already running"):
        gt.Profile().start()


def test_a_profile_that_is_never_finished_reports_at_exit_and_not_in_a_forked_child(scripts):
    scripts.write("""
        profile = gt.Profile().start()
        with gt.region("step"):
            if os.fork() == 0:
                sys.exit()
            os.wait()
    """)
    stderr = scripts.run("bench.py").stderr
    assert (stderr.count("GPU timings"), stderr.count("step")) == (1, 1), stderr


def test_a_profile_that_is_off_leaves_a_running_one_visible_to_the_compiler():
    with gt.Profile(table=False, timer="events"):
        with gt.Profile(enabled=False):
            pass
        assert gt._regions.is_profiled
    assert not gt._regions.is_profiled
