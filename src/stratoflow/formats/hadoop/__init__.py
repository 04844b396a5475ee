"""Files as Hadoop's jobs name, read and write them."""
