"""Tasks and jobs for the tests. Nodes import this module, so it does without pytest."""

import os
import signal
from functools import partial

from stratoflow.compute import Job, Task, context
from tests.support.processes import wait_until

PATIENCE = 120


class Scripted(Task):
    """A task whose methods are given as functions. It keeps what `result` saw."""

    def __init__(self, map, result=None, reduce=list, **settings):
        self._map, self._result, self._reduce = map, result, reduce
        self.seen = []
        vars(self).update(settings)

    def map(self, nodes, argument):
        return self._map(nodes) if callable(self._map) else self._map

    def result(self, result, received):
        self.seen.append(result)
        return (self._result or super().result)(result, received)

    def reduce(self, results):
        return self._reduce(results)


def values(results):
    return [result.value for result in results]


def where():
    return context().node


def fail():
    raise ValueError(f"no good on {where().id}")


def fail_once():
    return fail() if context().attempt == 1 else where()


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def die_once():
    return die() if context().attempt == 1 else where()


def hold(folder, name="held"):
    """Keeps its slot, and ignores cancellation, until the file `go` exists."""
    (folder / name).write_text(str(os.getpid()))
    wait_until((folder / "go").exists, PATIENCE)
    return where()


def holding(folder, name="held"):
    return partial(hold, folder, name)


def wait_for_file(path):
    return wait_until(lambda: path.exists() and path.read_text(), PATIENCE)


class Stoppable(Job):
    """Runs until it is cancelled, and leaves files to show it."""

    def execute(self):
        [folder] = self.arguments
        (folder / "started").write_text("yes")
        wait_until((folder / "cancelled").exists, PATIENCE)
        return "stopped"

    def cancel(self):
        (self.arguments[0] / "cancelled").write_text(str(context().cancelled))


def barrier():
    own = context()
    own.session.set(own.job_id, "step 1 done")
    for sibling in own.session.siblings:
        own.session.wait_for(sibling, "step 1 done")
    return len(own.session.siblings)


def race(number):
    """Writes one key as the siblings do, and gives every change in the order it heard them."""
    own, heard = context(), []
    own.session.add_listener(lambda key, value: heard.append((key, value)), replay=True)
    for turn in range(5):
        own.session.set("shared", (number, turn))
    barrier()
    return heard, own.session.get("shared")
