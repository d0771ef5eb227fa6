"""The code that runs inside a stack, and the only code that touches Triton.

It needs Python 3.10, NumPy and Triton, and torch only to launch. It imports nothing else of tritonfuzz,
and every difference between Triton's APIs lives here.
"""
