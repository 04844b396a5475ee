"""`stratoflow run` and `stratoflow info`."""

import click

from stratoflow.cli.common import job_flags
from stratoflow.cli.pig import as_program

# Flags that are not ours go to the program; after `--`, everything does.
_PASS_THROUGH = {"ignore_unknown_options": True}


@click.command(context_settings=_PASS_THROUGH)
@click.argument("program")
@click.argument("args", nargs=-1, type=click.UNPROCESSED)
@job_flags
def run(program: str, args: tuple[str, ...]) -> None:
    """Run a program.

    PROGRAM is a Python file, or a folder or zip with a __main__.py. If it has a function plan(*args), the
    Pipeline or PACT Plan that this returns is run; otherwise it runs as an ordinary script. PROGRAM:NAME uses
    the function NAME in place of plan. Put ARGS after -- if they look like the options below. PROGRAM may
    also be a .pig script, whose ARGS are parameters, NAME=VALUE.
    """
    if program.endswith(".pig"):
        return as_program(program, args)
    from stratoflow.client.programs import Program

    return Program.load(program).run(args)


@click.command(context_settings=_PASS_THROUGH)
@click.argument("program")
@click.argument("args", nargs=-1, type=click.UNPROCESSED)
@job_flags
def info(program: str, args: tuple[str, ...]) -> None:
    """Print a program's plan, and write nothing."""
    from stratoflow.client.programs import Program
    from stratoflow.driver.options import overriding

    with overriding(looking=True):
        if program.endswith(".pig"):
            as_program(program, args)
        else:
            click.echo(Program.load(program).assemble(args).explain())
