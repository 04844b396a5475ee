"""The job manager over HTTP: an API for clients, and pages for people. It needs the `web` extra."""
