"""Holds the compiler's Python side: the decorators' helpers, and what capture calls or inlines."""
