"""The state of one response, and its conclusion."""
