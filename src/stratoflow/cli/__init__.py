"""The `stratoflow` command. Results go to stdout; logs and progress to stderr."""

import click

from stratoflow.cli.jobs import cancel, list_jobs, logs, serve, submit
from stratoflow.cli.pig import pig
from stratoflow.cli.programs import info, run


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="stratoflow")
def main() -> None:
    """Parallel dataflow for plain Python functions, at columnar speed."""


main.add_command(run)
main.add_command(info)
main.add_command(pig)
for command in serve, submit, list_jobs, cancel, logs:
    main.add_command(command)
