"""CPython's own tests of the language, run plain and with every test function decorated."""
