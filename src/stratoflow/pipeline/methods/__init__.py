"""The methods of `Collection`, a topic a file, and the plans that they build."""
