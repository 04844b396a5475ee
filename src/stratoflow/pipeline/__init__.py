"""The Python front end: pipelines of collections."""

from stratoflow.driver.reports import Report
from stratoflow.pipeline.collection import Collection
from stratoflow.pipeline.deferred import Deferred
from stratoflow.pipeline.grouped import Grouped
from stratoflow.pipeline.pipeline import Pipeline

__all__ = ["Collection", "Deferred", "Grouped", "Pipeline", "Report"]
