"""A differential-testing fuzzer for Triton compilers."""

__version__ = "0.1.0"
