"""Sources: files, pipes and HTTP responses, as chunks of UTF-8."""
