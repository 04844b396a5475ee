import asyncio
import concurrent.futures
import threading
from functools import partial

import pytest

import stratoflow as sf
from stratoflow import compute
from stratoflow.compute import Grid, Job, Policy, SplitTask, context
from tests.compute.support import PATIENCE, Scripted, Stoppable, fail, holding, values, wait_for_file, where


def test_word_lengths_sum_to_22(grid):
    class Length(Job):
        def execute(self):
            return len(self.arguments[0])

    class Letters(SplitTask):
        def split(self, node_count, phrase):
            assert node_count == 3
            return map(Length, phrase.split())

        def reduce(self, results):
            return sum(values(results))

    assert grid.execute(Letters, "Hello Grid Enabled World!") == 22
    assert grid.execute_async(Letters(), "a bc").result() == 3


def test_jobs_run_where_map_puts_them(grid):
    first, second, _ = grid.nodes
    pairs = [(where, second), (where, second), (where, first)]
    assert values(grid.execute(Scripted(pairs))) == [second, second, first]
    [result] = grid.execute(Scripted({where: second}))
    assert (result.value, result.node, result.job) == (second, second, where)
    assert (result.error, result.cancelled) == (None, False)


def test_map_gets_the_nodes_shuffled(grid):
    orders = set()
    for _ in range(30):
        grid.execute(Scripted(lambda nodes: orders.add(tuple(nodes)) or [int]))
    assert len(orders) > 1
    assert {frozenset(order) for order in orders} == {frozenset(grid.nodes)}


def test_result_is_called_once_an_attempt_with_all_so_far(grid):
    calls = []

    def result(this, received):
        calls.append((len(received), received[-1] is this, threading.get_ident()))
        return Policy.WAIT

    results = grid.execute(Scripted([partial(abs, -number) for number in range(200)], result))
    assert values(results) == list(range(200))
    assert calls == [(count, True, calls[0][2]) for count in range(1, 201)]


def test_a_failure_answered_with_wait_reaches_reduce(grid):
    bad, good = grid.execute(Scripted([fail, int], lambda *_: Policy.WAIT))
    assert (bad.value, type(bad.error), str(bad.error)) == (None, ValueError, f"no good on {bad.node.id}")
    assert (good.value, good.error) == (0, None)


def test_reduce_policy_cancels_the_rest(grid, tmp_path):
    def reduce(results):
        assert wait_for_file(tmp_path / "cancelled") == "True"
        return values(results)

    jobs = [Stoppable(tmp_path), partial(wait_for_file, tmp_path / "started")]
    task = Scripted(jobs, lambda *_: Policy.REDUCE, reduce)
    assert grid.execute(task) == ["yes"]
    assert len(task.seen) == 1


@pytest.mark.parametrize("method", ["map", "result", "reduce"])
def test_an_exception_in_a_task_is_the_cause(grid, method):
    with pytest.raises(sf.FunctionError, match=rf"(?s)Scripted's {method} failed.*test_tasks.py") as caught:
        grid.execute(Scripted(**{"map": [int], method: lambda *_: 1 / 0}))
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


@pytest.mark.parametrize("result", [lambda *_: 1 / 0, lambda *_: None])
def test_a_failed_task_cancels_its_jobs(grid, tmp_path, result):
    with pytest.raises(sf.StratoflowError, match=r"ZeroDivisionError|must return a Policy, not None"):
        grid.execute(Scripted([Stoppable(tmp_path), partial(wait_for_file, tmp_path / "started")], result))
    assert wait_for_file(tmp_path / "cancelled")


@pytest.mark.parametrize(
    ("jobs", "message"),
    [([], "has no jobs"), (None, "has no jobs"), ([3], "gave 3 where a job"), (3, "list or dict of jobs")],
)
def test_map_must_give_jobs(grid, jobs, message):
    with pytest.raises(sf.PlanError, match=message):
        grid.execute(Scripted(jobs))


def test_jobs_can_be_streamed_and_results_not_kept(grid):
    total = []

    def result(this, received):
        assert received == []
        total.append(this.value)
        if this.value < 20:
            context().send(partial(sum, [this.value, 1]))
        return Policy.WAIT

    task = Scripted(lambda nodes: context().send(int, nodes[0]), result, keep_results=False)
    future = grid.execute_async(task)
    assert future.result() == []
    assert total == list(range(21))
    assert len(future.session.siblings) == 21


def test_a_finished_task_takes_no_jobs(grid):
    own = grid.execute(Scripted([int], reduce=lambda _: context()))
    with pytest.raises(compute.Cancelled, match="takes no more jobs"):
        own.send(int)


def test_a_callback_may_use_the_grid(grid):
    assert grid.execute(Scripted([int], reduce=lambda _: grid.call(lambda: 5))) == 5


def test_shorthands(grid):
    assert grid.call(lambda: [1]) == [1]
    assert grid.call([lambda: 1, lambda: None]) == [1, None]
    assert grid.apply(str, range(300)) == list(map(str, range(300)))
    assert grid.apply(str, []) == grid.call([]) == []
    assert grid.broadcast(where) == grid.nodes


def test_run_is_for_effects(grid, tmp_path):
    def touch(name):
        (tmp_path / name).touch()
        return threading.Lock()  # which could not be sent back

    assert grid.run(partial(touch, "a")) is None
    assert grid.run_async(partial(touch, name) for name in "bc").result(PATIENCE) is None
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b", "c"]
    with pytest.raises(sf.FunctionError, match="job fail"):
        grid.run([int, fail])


def test_tasks_from_many_threads(grid):
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        sums = pool.map(lambda count: sum(grid.apply(abs, range(count))), range(40))
    assert list(sums) == [sum(range(count)) for count in range(40)]


def test_the_future_is_a_standard_one(grid, tmp_path):
    future = grid.call_async(holding(tmp_path))
    with pytest.raises(TimeoutError):
        future.result(0.01)
    assert (future.done(), future.running()) == (False, True)
    (tmp_path / "go").touch()
    assert list(concurrent.futures.as_completed([future], PATIENCE)) == [future]
    assert (future.cancel(), future.cancelled(), future.exception()) == (False, False, None)

    async def awaited():
        return await asyncio.wrap_future(grid.call_async(lambda: 7))

    assert asyncio.run(awaited()) == 7


def test_cancelling_asks_running_jobs_and_drops_queued_ones(tmp_path):
    with Grid(nodes=1, jobs_per_node=1) as grid:
        future = grid.call_async([Stoppable(tmp_path), (tmp_path / "queued").touch])
        wait_for_file(tmp_path / "started")
        assert future.cancel() and future.cancelled() and future.done()
        assert concurrent.futures.wait([future], PATIENCE).done == {future}
        with pytest.raises(concurrent.futures.CancelledError) as caught:
            future.result()
        assert isinstance(caught.value, sf.StratoflowError)
        assert grid.call(lambda: "after") == "after"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cancelled", "started"]


def test_a_job_that_ignores_cancellation_does_not_block_its_node(tmp_path):
    with Grid(nodes=1, jobs_per_node=1) as grid:
        future = grid.call_async(holding(tmp_path))
        wait_for_file(tmp_path / "held")
        future.cancel()
        grid.call((tmp_path / "go").touch, timeout=PATIENCE / 2)
    assert (tmp_path / "go").exists()


def test_a_timeout_fails_the_task_without_reducing(grid, tmp_path):
    reduced = []
    for seconds in 0.5, 5, 50:  # until the job gets to start in time
        with pytest.raises(compute.TimedOut, match=f"did not finish within {seconds} s") as caught:
            grid.execute(Scripted([Stoppable(tmp_path)], reduce=reduced.append), timeout=seconds)
        if (tmp_path / "started").exists():
            break
    assert isinstance(caught.value, TimeoutError)
    assert wait_for_file(tmp_path / "cancelled")
    assert reduced == []


def test_closing_cancels_tasks_and_refuses_more(tmp_path):
    with Grid(nodes=1) as grid:
        future = grid.call_async(holding(tmp_path))
        wait_for_file(tmp_path / "held")
    assert future.cancelled()
    grid.close()
    with pytest.raises(sf.PlanError, match="closed"):
        grid.call(int)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda grid: Grid(nodes=0), "nodes must be a whole number"),
        (lambda grid: Grid(nodes="2"), "nodes must be a whole number"),
        (lambda grid: Grid(nodes=[2]), "dict of attributes"),
        (lambda grid: Grid(nodes=2, cluster="auto"), "not both"),
        (lambda grid: Grid(nodes=1, jobs_per_node=0), "jobs_per_node"),
        (lambda grid: grid.execute(len), "needs a Task"),
        (lambda grid: grid.call(int, timeuot=1), "no option 'timeuot'"),
        (lambda grid: grid.call(int, timeout=-1), "positive number of seconds"),
        (lambda grid: grid.call(int, balancer="random"), "a Balancer"),
        (lambda grid: grid.apply([1], str), "needs a function"),
        (lambda grid: context(), "only in a job"),
    ],
)
def test_misuse_is_explained(grid, misuse, message):
    with pytest.raises(sf.PlanError, match=message):
        misuse(grid)
