"""Pig's values and functions: definitions that give Java's answers, and SQL forms for the usual inputs."""
