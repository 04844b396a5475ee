"""What the commands share: the job's flags, and errors as one short message."""

import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

import click

from stratoflow.errors import StratoflowError

_INTERRUPTED = 130

_FLAGS = (
    click.option(
        "--workers", type=int, metavar="N", help="Processes for Python functions; 0 stays in this one."
    ),
    click.option("--memory", metavar="SIZE", help="The job's budget, such as 2GB."),
    click.option("--cluster", metavar="ADDRESS", help="Run on the Ray cluster at HOST:PORT, or auto."),
    click.option("--max-nodes", type=int, metavar="N", help="The most nodes of the cluster to use."),
    click.option("--partitions", type=int, metavar="N", help="Tasks a stage."),
    click.option("--no-optimize", is_flag=True, help="Lift and rewrite nothing."),
    click.option("--verbose", "-v", is_flag=True, help="Show an error's whole traceback."),
)


def job_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the flags, which override those of every pipeline that the command makes."""

    @wraps(command)
    def with_flags(no_optimize: bool, verbose: bool, **arguments: Any) -> None:
        from stratoflow.driver.options import overriding

        given = {name: arguments.pop(name) for name in ("workers", "memory", "partitions", "cluster", "max_nodes")}
        given["optimize"] = False if no_optimize else None
        with _reported(verbose), overriding(**{name: x for name, x in given.items() if x is not None}):
            command(**arguments)

    for flag in reversed(_FLAGS):
        with_flags = flag(with_flags)
    return with_flags


@contextmanager
def _reported(verbose: bool) -> Iterator[None]:
    try:
        yield
    except (click.ClickException, click.exceptions.Exit, BrokenPipeError):
        raise
    except KeyboardInterrupt:
        click.echo("Interrupted.", err=True)
        sys.exit(_INTERRUPTED)
    except Exception as error:
        if verbose:
            raise
        if isinstance(error, StratoflowError):
            raise click.ClickException(str(error)) from None
        from stratoflow.runtime.failures import user_frames

        traceback.print_exception(type(error), error, user_frames(error.__traceback__))
        sys.exit(1)
