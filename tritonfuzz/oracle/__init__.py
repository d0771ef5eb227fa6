"""Judging outcomes against the reference."""
