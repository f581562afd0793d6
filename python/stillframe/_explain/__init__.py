"""Shows what the compiler makes of a program, and where its time goes."""
