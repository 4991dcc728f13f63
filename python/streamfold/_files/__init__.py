"""The way from disk to an engine, which plain records and logs of responses share."""
