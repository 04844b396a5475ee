"""Python values as Arrow columns, and back."""
