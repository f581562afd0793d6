"""Implements `stillframe info`, which prints the versions, the processor and the settings."""

import argparse

from stillframe._config import configuration, environment


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--settings", action="store_true", help="describe every setting instead")


def run(options: argparse.Namespace) -> int:
    if options.settings:
        print(*configuration.documentation(), sep="\n")
        return 0
    facts = environment.gather()
    width = max(map(len, facts))
    for name, value in facts.items():
        print(f"{name:{width}}  {value}")
    return 0
