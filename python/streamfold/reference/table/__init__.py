"""Plain NDJSON as columns or as text: `json.loads`, a few plain functions, and pyarrow for the arrays."""
