"""Inside a program's own process: run it or look at it, and leave word of what happened."""

import os
import signal
import sys
import traceback
from dataclasses import replace
from pathlib import Path
from typing import cast

from stratoflow.client import packages
from stratoflow.client.errors import AssemblerError, ProgramError
from stratoflow.client.messages import Failure, Outcome, Plan, Request
from stratoflow.client.programs import Program
from stratoflow.driver import watching
from stratoflow.driver.options import overriding
from stratoflow.errors import StratoflowError
from stratoflow.manager.folders import Folder
from stratoflow.manager.recording import Recorder
from stratoflow.runtime.failures import user_frames

_LONGEST_MESSAGE = 20_000
_INTERRUPTED = "the job was interrupted"


def carry_out(purpose: str, folder: Folder) -> None:
    request, outcome = folder.request(), Outcome()
    assert request is not None
    pid = os.getpid()
    try:
        program = _load(request, folder)
        with overriding(**request.options):
            if purpose == "run":
                watching.observers.append(Recorder(folder).observer)
                program.run(request.arguments)
                if not program.has_plan:  # its threads may still be at work
                    signal.signal(signal.SIGINT, lambda *_: _abandon(folder))
            else:
                outcome.description, outcome.usage = program.description, program.usage
                outcome.is_script = not program.has_plan
                folder.conclude(outcome)  # worth showing even if time runs out
                outcome.plans = cast(list[Plan], program.plans(request.arguments, purpose == "plan"))
    except BaseException as error:
        if os.getpid() != pid:  # a child that the program forked
            raise
        if not (isinstance(error, SystemExit) and error.code in (0, None)):
            outcome.failure = _failure(error, request, folder)
            print(f"Error: {outcome.failure.message}", file=sys.stderr)
    folder.conclude(outcome)


def _abandon(folder: Folder) -> None:
    folder.conclude(Outcome(Failure("job", _INTERRUPTED)))
    raise KeyboardInterrupt


def _load(request: Request, folder: Folder) -> Program:
    if request.folder is not None:
        try:
            os.chdir(request.folder)
        except OSError as error:
            raise ProgramError(f"cannot work in {request.folder}: {error.strerror}") from None
    path = folder.program(request)
    if path.suffix.lower() == ".zip":
        packages.unpack(path, folder.unpacked / path.stem)
        return Program.load(str(folder.unpacked / path.stem), request.assembler)
    program = Program.load(str(path), request.assembler)
    if request.origin is None or program.is_pig:
        return program
    return replace(program, file=request.origin, root=os.path.dirname(request.origin))  # for its neighbours


def _failure(error: BaseException, request: Request, folder: Folder) -> Failure:
    if isinstance(error, StratoflowError):
        message = str(error)
    elif isinstance(error, KeyboardInterrupt):
        message = _INTERRUPTED
    elif isinstance(error, SystemExit):
        message = (
            f"the program exited with status {error.code}" if type(error.code) is int else str(error.code)
        )
    else:
        message = "".join(traceback.format_exception(type(error), error, user_frames(error.__traceback__)))
    for own in folder.unpacked, folder.path:  # where the copy lies is no help to its author
        message = message.replace(f"{own}{os.sep}", "")
    at = getattr(error.__cause__, "at", None) or getattr(error, "at", None)  # of an error in Pig Latin
    return Failure(
        "program"
        if isinstance(error, ProgramError)
        else "assembler"
        if isinstance(error, AssemblerError)
        else "job",
        message.strip()[:_LONGEST_MESSAGE],
        "".join(traceback.format_exception(error))[-_LONGEST_MESSAGE:],
        at[1] if isinstance(at, tuple) and Path(at[0]) == folder.program(request) else None,
    )
