"""What clients and the pages' scripts call. Every change goes through here."""

import shlex
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Query, Response

from stratoflow.client.errors import NotFoundError, ProgramError
from stratoflow.client.messages import Request, State, Word
from stratoflow.web.bodies import File, Message, TheManager

_LOG_PIECE = 1 << 20

router = APIRouter(prefix="/api/v1")


class _Typed(Request, frozen=True):
    """From a page, whose arguments are one line, and whose script may be typed in."""

    line: Word | None = None
    text: str | None = None


def _request(body: bytes, manager: TheManager) -> Request:
    try:
        fields = msgspec.structs.asdict(msgspec.json.decode(body, type=_Typed))
        line, text = fields.pop("line"), fields.pop("text")
        if line is not None:
            words = fields["arguments"] = shlex.split(line)
            if words[1:] and words[0] in ("assembler", "-c"):
                fields |= {"assembler": words[1], "arguments": words[2:]}
        if text is not None:
            fields["content"] = text.encode()
        request = msgspec.convert(fields, Request)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise ProgramError(f"the arguments or the request cannot be read: {error}") from None
    return manager.completed(request)


def _json(value: Any, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


@router.get("/jobs")
def list_jobs(
    manager: TheManager,
    state: Annotated[list[State] | None, Query()] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    before: int | None = None,
) -> Response:
    return _json(manager.jobs.history.newest(state or (), limit, before))


@router.post("/jobs")
def submit(manager: TheManager, body: Message) -> Response:
    return _json(manager.jobs.submit(_request(body, manager)), 201)


@router.get("/jobs/{id}")
def status(manager: TheManager, id: int) -> Response:
    return _json(manager.jobs.status(id))


@router.post("/jobs/{id}/cancel")
def cancel(manager: TheManager, id: int) -> Response:
    return _json(manager.jobs.cancel(id))


@router.get("/jobs/{id}/log")
def log(manager: TheManager, id: int, offset: int = 0) -> Response:
    folder = manager.jobs.folder(manager.jobs.history.get(id).id)
    return Response(folder.read_log(offset, _LOG_PIECE), media_type="text/plain")


@router.get("/jobs/{id}/plans/{run}")
def plan_of_job(manager: TheManager, id: int, run: int) -> Response:
    if (plan := manager.jobs.plan(id, run)) is None:
        raise NotFoundError(f"job {id} has no plan {run}")
    return _json(plan)


@router.post("/plans")
def plan(manager: TheManager, body: Message, optimized: bool = True) -> Response:
    return _json(manager.looks.take(_request(body, manager), optimized), 201)


@router.post("/plans/{id}/run")
def run_planned(manager: TheManager, id: str) -> Response:
    return _json(manager.jobs.submit(manager.looks.request(id)), 201)


@router.put("/programs/{name:path}")
def upload(manager: TheManager, name: str, content: File) -> Response:
    manager.uploads.put(name, content)
    return _json({"name": name}, 201)


@router.delete("/programs/{name:path}")
def delete(manager: TheManager, name: str) -> Response:
    manager.uploads.delete(name)
    return _json({"name": name})
