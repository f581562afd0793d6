"""Does what `stillframe run` does, but compiles hot code at once and never retires it."""

import sys

from stillframe import _native, cli

if __name__ == "__main__":
    _native.set_retiring(False)
    _native.set_budgeting(False)
    sys.exit(cli.main(["run", *sys.argv[1:]]))
