"""Runs the `stillframe` command as `python -m stillframe`."""

import sys

from stillframe.cli import main

sys.exit(main())
