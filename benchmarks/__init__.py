"""Seeded inputs, peers and timings. Run with `make bench`."""
