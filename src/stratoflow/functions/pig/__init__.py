"""Pig's values and functions: Python definitions that give Java's answers, and SQL forms for the usual inputs."""
