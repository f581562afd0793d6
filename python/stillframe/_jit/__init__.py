"""The Python side of the compiler: what decorates a function, and what capture calls or inlines."""
