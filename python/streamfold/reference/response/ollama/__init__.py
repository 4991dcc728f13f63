"""What serves Ollama alone: its request window, its reused ids and its silent stops."""
