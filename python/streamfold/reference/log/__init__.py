"""The responses of a log."""
