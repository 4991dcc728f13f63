"""Takes off what a container runtime or a logger put around a line. It knows nothing of models."""
