"""The pages. Each is a function of its address, so a live page is one that is fetched again."""

from contextlib import suppress
from urllib.parse import parse_qs

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse, RedirectResponse

from stratoflow.client import packages
from stratoflow.client.errors import NotFoundError
from stratoflow.client.messages import Look, State
from stratoflow.drawing.svg import style_sheet
from stratoflow.manager.manager import Manager
from stratoflow.manager.recording import KEPT_PLANS
from stratoflow.web.bodies import Form, TheManager
from stratoflow.web.rendering import graph, page

_JOBS_A_PAGE = 50
_LOG_TAIL = 100_000

router = APIRouter()


@router.get("/static/plan.css")
def plan_style() -> Response:
    return Response(style_sheet(), media_type="text/css")


@router.get("/login")
def login(request: Request, token: str | None = None) -> Response:
    signed_in: Response | None = request.app.state.access.sign_in((token or "").strip(), request)
    return signed_in or page(request, "login.html", 200 if token is None else 401, is_wrong=token is not None)


@router.post("/login")
def login_by_form(request: Request, form: Form) -> Response:
    return login(request, parse_qs(form.decode(errors="replace")).get("token", [""])[0])


@router.get("/")
def start(manager: TheManager) -> Response:
    return RedirectResponse("/jobs" if manager.jobs.history.newest((), 1) else "/programs", 303)


@router.get("/jobs")
def jobs(
    request: Request, manager: TheManager, state: State | None = None, before: int | None = None
) -> Response:
    found = manager.jobs.history.newest([state] if state else (), _JOBS_A_PAGE + 1, before)
    shown = found[:_JOBS_A_PAGE]
    running = (job.id for job in shown if job.state is State.RUNNING)
    fractions = {id: manager.jobs.folder(id).progress().fraction for id in running}
    older = shown[-1].id if found[_JOBS_A_PAGE:] else None
    return page(
        request, "jobs.html", jobs=shown, state=state, fractions=fractions, older=older, before=before
    )


@router.get("/jobs/{id}")
def job(
    request: Request, manager: TheManager, id: int, run: int | None = None, tab: str = "plan"
) -> Response:
    status, folder = manager.jobs.status(id), manager.jobs.folder(id)
    runs = range(1, status.progress.runs + 1)[-KEPT_PLANS:]
    run = run or status.progress.runs
    plan = manager.jobs.plan(id, run)
    log = folder.read_log(-_LOG_TAIL, _LOG_TAIL) if tab == "logs" else b""
    return page(
        request,
        "job.html",
        job=status,
        tab=tab,
        run=run,
        runs=runs,
        plan=plan,
        graph=graph(request, [plan]) if plan and tab == "plan" else None,
        log=log.decode(errors="replace"),
        log_is_cut=len(log) == _LOG_TAIL,
    )


@router.get("/jobs/{id}/log")
def whole_log(manager: TheManager, id: int) -> Response:
    job = manager.jobs.history.get(id)
    if not (path := manager.jobs.folder(id).log).exists():
        raise NotFoundError(f"job {id} has no log")
    return FileResponse(path, media_type="text/plain", filename=f"job-{job.id}.log")


def _look(manager: Manager, id: str) -> Look | None:
    with suppress(NotFoundError):
        return manager.looks.get(id)
    return None


@router.get("/programs")
def programs(request: Request, manager: TheManager, name: str = "", plan: str = "") -> Response:
    uploads, look = manager.uploads.all(), _look(manager, plan)
    return page(
        request,
        "programs.html",
        uploads=uploads,
        chosen=next((upload for upload in uploads if upload.name == name), None),
        look=look,
        graph=look and graph(request, look.outcome.plans),
        most_bytes=packages.MOST_BYTES,
    )


@router.get("/pig")
def pig(request: Request, manager: TheManager, plan: str = "") -> Response:
    look = _look(manager, plan)
    return page(request, "pig.html", look=look, graph=look and graph(request, look.outcome.plans))


@router.get("/plans/{id}")
def explain(request: Request, manager: TheManager, id: str) -> Response:
    look = manager.looks.get(id)
    return page(request, "explain.html", look=look, graph=graph(request, look.outcome.plans))
