"""The ways to run a pipeline that must all give one answer."""

CONFIGURATIONS = {
    "default": {},
    "in-process": {"workers": 0, "partitions": 1},
    "workers": {"workers": 2, "partitions": 3},
    "unoptimized": {"workers": 0, "partitions": 2, "optimize": False},
    "unoptimized-workers": {"workers": 2, "optimize": False},
    "tiny-budget": {"workers": 0, "memory": "40KB"},
    "tiny-budget-workers": {"workers": 2, "memory": "80KB", "partitions": 2},
}
