"""What every file format shares: finding, splitting and reading files, and committing them."""
