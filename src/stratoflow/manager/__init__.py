"""The job manager: a queue, a history, and a process for each job. It runs no program's code itself."""
