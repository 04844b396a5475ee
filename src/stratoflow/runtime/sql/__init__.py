"""Plans and expressions as DuckDB queries."""
