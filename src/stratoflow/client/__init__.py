"""Programs: loading one, and asking it for its plan."""
