"""Readers and writers: files, Python values and Arrow data in, files and Arrow data out."""
