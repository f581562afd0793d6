"""Compiles code that has no decorator, for `accelerate`, `stillframe run` and `%%stillframe`.

The chosen functions are watched: the extension estimates what compiling each would save, and
compiles it only once that pays. The modules here find the functions and report on them.
"""
