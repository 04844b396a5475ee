"""One task: Arrow batches through SQL and Python segments."""
