"""The Python front end: pipelines of collections."""

from stratoflow.driver.job import Report
from stratoflow.pipeline.collection import Collection, Grouped
from stratoflow.pipeline.pipeline import Pipeline
from stratoflow.pipeline.runner import Deferred

__all__ = ["Collection", "Deferred", "Grouped", "Pipeline", "Report"]
