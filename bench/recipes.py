"""Times the recipes of docs/callbacks.md from end to end, with and without their decorators."""

import re
import time
from pathlib import Path
from typing import Any

from breaks import best_times

PAGE = Path(__file__).parent.parent / "docs" / "callbacks.md"


def recipes() -> dict[str, str]:
    """The source of each, by its title."""
    blocks = re.findall(r"^#+ `?(.+?)`?\n(?s:.*?)```python\n((?s:.*?))```", PAGE.read_text(), re.M)
    (_, imports), *rest = blocks
    return {title: imports + source for title, source in rest}


def load(source: str, is_decorated: bool) -> dict[str, Any]:
    names: dict[str, Any] = {}
    exec(source if is_decorated else source.replace("@sf.try_ast", ""), names)
    return names


def main() -> None:
    print(f"{'ms':15}{'plain':>9}{'first run':>11}{'later':>9}{'speed-up':>10}")
    for title, source in recipes().items():
        runs = [load(source, is_decorated)["run"] for is_decorated in (False, True)]
        runs[0]()
        start = time.perf_counter()
        runs[1]()
        first = time.perf_counter() - start
        plain, later = best_times(runs, 5)
        times = f"{1e3 * plain:9.1f}{1e3 * first:11.1f}{1e3 * later:9.1f}"
        print(f"{title:15}{times}{plain / later:10.1f}")


if __name__ == "__main__":
    main()
