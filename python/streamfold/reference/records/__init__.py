"""The forgiving search for the records of responses."""
