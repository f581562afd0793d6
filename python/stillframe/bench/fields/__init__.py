"""Whole programs from thirty fields. Each module has `run`, and `inputs` for its arguments.

A language model wrote them as scientists write, without knowing what the compiler supports.
"""
