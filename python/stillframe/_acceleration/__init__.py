"""Compiles code that has no decorator, for `accelerate`, `stillframe run` and the notebook magics.

The extension finds the hot code by sampling, so the modules here only say which code it may take,
start the program, and report. An eager acceleration also has to find its functions.
"""
