"""CSV and its relatives, with any one separator and `"` for quoting."""
