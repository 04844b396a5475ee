import threading
import time
from dataclasses import dataclass
from functools import partial

import pytest

import stratoflow as sf
from stratoflow import compute
from stratoflow.compute import Grid, Policy, context
from tests.compute.support import PATIENCE, Scripted, Stoppable, barrier, race, values, wait_for_file
from tests.support.processes import wait_until


@pytest.mark.parametrize("options", [{}, {"jobs_per_node": 1}])
def test_a_barrier_among_20_jobs_on_2_nodes(options):
    with Grid(nodes=2, **options) as grid:
        assert grid.call([barrier] * 20, timeout=PATIENCE) == [20] * 20


def test_everyone_sees_one_order(grid):
    heard = []

    def map(nodes):
        context().session.add_listener(lambda key, value: heard.append((key, value)))
        return [partial(race, number) for number in range(9)]

    future = grid.execute_async(Scripted(map, reduce=values))
    assert future.result() == [(heard, future.session.get("shared"))] * 9
    assert len(heard) == 9 * 6


def test_what_a_session_tells_of_itself(grid):
    def describe():
        own = context().session
        return own.id, own.task_name, own.start_time, own.end_time, own.siblings

    before = time.time()
    future = grid.execute_async(Scripted([describe] * 2), timeout=PATIENCE)
    own, results = future.session, future.result()
    ids = [result.context.job_id for result in results]
    assert values(results) == [(own.id, "Scripted", own.start_time, own.start_time + PATIENCE, ids)] * 2
    assert before <= own.start_time <= time.time()
    assert grid.call(describe, name="named")[1:4:2] == ("named", None)


def test_attributes_flow_both_ways(grid):
    @dataclass
    class Point:
        x: int

    def job():
        session = context().session
        session.update({"asked": Point(session.get("early") + session.get("mapped")), ("a", 1): None})
        return session.wait_for("answer"), session.get("missing", "default")

    def map(nodes):
        context().session.set("mapped", 2)
        return [job]

    future = grid.execute_async(Scripted(map, reduce=values), attributes={"early": 1})
    assert future.session.wait_for_all(["asked", ("a", 1)]) == {"asked": Point(3), ("a", 1): None}
    future.session.set("answer", Point(4))
    assert future.result() == [(Point(4), "default")]


def test_result_sees_what_its_job_set(grid):
    def result(this, received):
        assert context().session.get(this.context.job_id) == "set"
        return Policy.WAIT

    job = lambda: context().session.set(context().job_id, "set")
    assert len(grid.execute(Scripted([job] * 50, result))) == 50


def test_a_wait_catches_a_value_that_is_soon_replaced():
    def count():
        for number in range(10):
            context().session.set("count", number)

    # With one slot, the second job starts only once the first is waiting.
    with Grid(nodes=1, jobs_per_node=1) as grid:
        assert grid.call([lambda: context().session.wait_for("count", 3), count]) == [3, None]


def test_a_wait_may_be_endless_but_its_timeout_is_a_number():
    def wait(timeout):
        return context().session.wait_for("flag", timeout=timeout)

    with Grid(nodes=1, jobs_per_node=1) as grid:
        assert grid.call([partial(wait, float("inf")), lambda: context().session.set("flag", 1)]) == [1, None]
        with pytest.raises(sf.StratoflowError, match="timeout must be a number of seconds"):
            grid.call(partial(wait, "5"))


def test_a_wait_times_out(grid):
    def wait():
        session = context().session
        session.set("flag", None)
        assert session.wait_for("flag", None, timeout=0) is None
        session.wait_for("flag", "up", timeout=0.01)

    with pytest.raises(sf.FunctionError, match="'flag' was not set to 'up' in time") as caught:
        grid.call(wait)
    assert isinstance(caught.value.__cause__, TimeoutError)


def test_cancelling_ends_waits(grid, tmp_path):
    def wait():
        context().session.set("waiting", True)
        try:
            context().session.wait_for("never")
        except compute.Cancelled:
            context().session.save_checkpoint("parting", "words", outlive_task=True)
            (tmp_path / "woken").write_text("yes")

    future = grid.call_async(wait)
    future.session.wait_for("waiting")
    future.cancel()
    assert wait_for_file(tmp_path / "woken")
    with pytest.raises(compute.Cancelled):
        future.session.wait_for("never")
    assert wait_until(lambda: grid.call(lambda: context().session.load_checkpoint("parting"))) == "words"


def test_after_the_end_attributes_can_be_read_but_not_set(grid):
    future, heard = grid.call_async(lambda: context().session.set("key", 1)), []
    future.result()
    future.session.set("key", 2)
    future.session.add_listener(lambda *change: heard.append(change), replay=True)
    grid.call(int)
    assert (future.session.get("key"), heard) == (1, [("key", 1)])


def test_a_listener_may_use_the_session_and_hears_only_later_changes(grid):
    def job():
        session, heard = context().session, []

        def echo(key, value):
            heard.append(key)
            if key == "ping":
                context().session.set("pong", session.wait_for("early") + value)

        session.set("early", 1)
        session.add_listener(echo)
        session.set("ping", 2)
        return session.wait_for("pong"), heard

    assert grid.call(job) == (3, ["ping", "pong"])


def test_an_exception_in_a_listener_fails_its_job_or_task(grid):
    def listen(*_):
        context().session.add_listener(lambda key, value: 1 / 0)
        context().session.set("key", 1)
        context().session.wait_for("never")

    for task in Scripted([listen], strict=True), Scripted(listen):
        with pytest.raises(sf.FunctionError) as caught:
            grid.execute(task)
        assert isinstance(caught.value.__cause__, ZeroDivisionError)


def test_one_sibling_can_be_cancelled(grid, tmp_path):
    def stop_the_first():
        wait_for_file(tmp_path / "started")
        context().session.cancel(context().session.siblings[0])

    stopped, stopper = grid.execute(Scripted([Stoppable(tmp_path), stop_the_first]))
    assert (stopped.cancelled, stopped.value, stopper.cancelled) == (True, "stopped", False)


def test_checkpoints_end_with_their_task_unless_they_outlive_it(grid):
    def save():
        session = context().session
        session.save_checkpoint("own", 1)
        session.save_checkpoint("lasting", 2, outlive_task=True)
        session.save_checkpoint("renewed", 3, expires_in=0.01)
        session.save_checkpoint("renewed", 4)
        session.save_checkpoint("brief", 5, expires_in=0.01)
        wait_until(lambda: session.load_checkpoint("brief") is None)
        return session.load_checkpoint("own"), session.load_checkpoint("renewed")

    def load():
        session = context().session
        found = session.load_checkpoint("own", "gone"), session.load_checkpoint("lasting")
        return found, session.remove_checkpoint("lasting"), session.remove_checkpoint("lasting")

    assert grid.call(save) == (1, 4)
    assert grid.call(load) == (("gone", 2), True, False)


def test_bad_attributes_are_refused(grid):
    with pytest.raises(sf.ShippingError, match="the attribute 'lock'"):
        grid.call(int, attributes={"lock": threading.Lock()})
    with pytest.raises(sf.FunctionError, match="a key must be"):
        grid.call(lambda: context().session.set(object(), 1))
