"""Users' Python functions: `REGISTER ... USING jython`, and stand-ins for Java classes."""
