"""Measurements of tritonfuzz itself. `python -m benchmarks --help` lists them."""
