"""Files as Arrow tables, read on several threads."""
