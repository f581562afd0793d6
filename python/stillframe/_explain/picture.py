"""Draws a region as SVG.

Its parts are boxes from top to bottom. A loop encloses its parts, and arrows show how arrays flow.
"""

import html

from stillframe._explain.model import Model, Region, duration
from stillframe._support.text import printable

MOST_BOXES = 200
_WIDTH, _ROOM_FOR_ARROWS = 620, 110
_HEIGHT, _GAP, _INDENT = 26, 8, 14
_LETTER = 7.3  # The width of one letter in a 12-pixel monospaced font.


def draw(model: Model, region: Region) -> str:
    boxes = region.boxes[:MOST_BOXES]
    tops, ends, depths = [], {}, []
    open_loops: list[int] = []
    y = _GAP
    for index, box in enumerate([*boxes, None]):
        while open_loops and (box is None or open_loops[-1] != box.loop):
            ends[open_loops.pop()] = y
            y += _GAP
        tops.append(y)
        depths.append(len(open_loops))
        y += _HEIGHT + _GAP
        if box is not None and box.mark.kind == "loop":
            open_loops.append(index)

    shapes = []
    for index, (mark, place, _, sources) in enumerate(boxes):
        top, left = tops[index], 1 + _INDENT * depths[index]
        right = _WIDTH - _INDENT * depths[index]
        seconds = model.seconds_at(place)
        aside = f"line {place.line}" + (f", {duration(seconds)}" if seconds else "")
        label, room = printable(mark.text), int((right - left) / _LETTER) - len(aside) - 4
        shown = label if len(label) <= room else label[: max(room - 1, 0)] + "…"
        style = "loop" if index in ends else mark.tone
        shapes.append(
            f'<g class="{style}"><title>{html.escape(label)}</title>'
            f'<rect x="{left}" y="{top}" width="{right - left}" '
            f'height="{ends.get(index, top + _HEIGHT) - top}" rx="5"/>'
            f'<text x="{left + 8}" y="{top + 17}">{html.escape(shown)}</text>'
            f'<text x="{right - 8}" y="{top + 17}" text-anchor="end">{aside}</text></g>'
        )
        for source in sources:
            start, end = _WIDTH - _INDENT * depths[source], top + 9
            bend = _WIDTH + min(24 + 14 * (index - source), _ROOM_FOR_ARROWS)
            shapes.append(
                f'<path class="flow" d="M{start} {tops[source] + 18}C{bend} {tops[source] + 18} '
                f'{bend} {end} {right} {end}l6 -4m-6 4l6 4"/>'
            )
    size = _WIDTH + _ROOM_FOR_ARROWS, tops[-1]
    return (
        f'<svg role="img" width="{size[0]}" viewBox="0 0 {size[0]} {size[1]}">'
        f"{''.join(shapes)}</svg>"
    )
