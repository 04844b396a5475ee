"""All that one job manager holds."""

from dataclasses import fields
from pathlib import Path

import msgspec

from stratoflow.client import packages
from stratoflow.client.errors import ProgramError
from stratoflow.client.home import Home
from stratoflow.client.messages import Request
from stratoflow.client.settings import Settings
from stratoflow.driver.options import Options
from stratoflow.errors import PlanError
from stratoflow.manager.jobs import Jobs
from stratoflow.manager.looks import Looks
from stratoflow.manager.uploads import Uploads

_OPTIONS = [each.name for each in fields(Options) if each.name != "looking"]


class Manager:
    def __init__(self, settings: Settings) -> None:
        Options(**settings.job_options)
        self.settings = settings
        self.home = Home(settings.home)
        self.home.claim()
        self.jobs = Jobs(self.home, settings.slots, settings.kept_jobs)
        self.looks = Looks(self.home, settings.preview_seconds)
        self.uploads = Uploads(Path(settings.uploads or self.home.path / "uploads").expanduser().absolute())

    def completed(self, request: Request) -> Request:
        """Checked, with its program's content, and with our settings where it gives none."""
        content = self.uploads.read(request.program) if request.content is None else request.content
        packages.check(request.program, content)
        if unknown := sorted(request.options.keys() - _OPTIONS):
            raise ProgramError(f"there is no option {unknown[0]!r}; there are {', '.join(_OPTIONS)}")
        options = self.settings.job_options | {k: x for k, x in request.options.items() if x is not None}
        try:
            Options(**options)
        except (PlanError, TypeError) as error:
            raise ProgramError(str(error)) from None
        if self.settings.max_nodes is not None:
            options["max_nodes"] = min(options["max_nodes"], self.settings.max_nodes)
        return msgspec.structs.replace(request, content=content, options=options)
