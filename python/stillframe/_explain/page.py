"""Renders an explanation as HTML that has no scripts and fetches nothing."""

import html
from collections.abc import Iterator, Mapping

from stillframe._explain import picture
from stillframe._explain.model import Line, Model, duration
from stillframe._support.text import printable

_MOST_PICTURES = 20
# In a notebook the page is shared, so every rule is scoped to our own element. The colours suit
# both light and dark themes.
_STYLE = """
.stillframe{font:14px/1.45 system-ui,sans-serif;--good:#2da44e;--library:#2f81f7;--bad:#e5534b;
--plain:#848d97}
.stillframe h2{font-size:1.1em;margin:1.3em 0 .4em}
.stillframe h2 small{font-weight:400;opacity:.7;overflow-wrap:anywhere}
.stillframe table{border-collapse:collapse;width:100%;table-layout:auto;margin:0}
.stillframe td{padding:2px 8px;vertical-align:top;text-align:left!important;
border-top:1px solid #8882}
.stillframe td:nth-child(-n+2){text-align:right!important;white-space:nowrap;width:1%}
.stillframe td:nth-child(2){opacity:.6}
.stillframe code{font:13px/1.55 ui-monospace,monospace;white-space:pre-wrap;background:none;
padding:0;color:inherit}
.stillframe .good{--tone:var(--good)}.stillframe .library{--tone:var(--library)}
.stillframe .bad{--tone:var(--bad)}.stillframe .plain,.stillframe .loop{--tone:var(--plain)}
.stillframe td div{border-left:3px solid var(--tone);padding-left:6px;margin:1px 0}
.stillframe td div.plain{opacity:.75}.stillframe em{display:block}
.stillframe svg{max-width:100%;font:12px ui-monospace,monospace}
.stillframe text{fill:currentColor}
.stillframe rect{stroke:var(--tone);fill:var(--tone);fill-opacity:.13}
.stillframe .loop rect{fill-opacity:.04;stroke-dasharray:5 3}
.stillframe .flow{fill:none;stroke:var(--plain);stroke-width:1.4}
.stillframe pre{overflow:auto;max-height:40em}
"""


def _text(text: str) -> str:
    return html.escape(printable(text))


def _row(line: Line, total: float) -> str:
    time = "<td></td>"
    if line.seconds is not None:
        bar = f"linear-gradient(to left,#e3a00855 {line.seconds / total:.0%},#0000 0)"
        time = f'<td style="background:{bar}">{duration(line.seconds)}</td>'
    marks = "".join(
        f'<div class="{mark.tone}">{_text(mark.text)}'
        f"{mark.remedy and f'<em>{_text(mark.remedy)}</em>'}</div>"
        for mark in line.marks
    )
    source = f"<code>{_text(line.source)}</code>"
    return f"<tr>{time}<td>{line.number}</td><td>{source}</td><td>{marks}</td></tr>"


def _parts(model: Model, listings: Mapping[str, str]) -> Iterator[str]:
    yield from (f"<p>{_text(remark)}</p>" for remark in model.summary())
    sections = model.sections()
    for file, function, lines in sections:
        yield f"<h2>{_text(function)} <small>{_text(file)}</small></h2><table>"
        yield from (_row(line, model.seconds) for line in lines)
        yield "</table>"
    if not sections:
        yield "<p>Nothing to compute.</p>"
    # A region that resumes after a graph break often looks like an earlier one, and is not drawn.
    alike = {repr(region.boxes): region for region in reversed(model.regions) if region.boxes}
    regions = [region for region in model.regions if alike.get(repr(region.boxes)) is region]
    for region in regions[:_MOST_PICTURES]:
        yield f"<h2>The graph of {_text(region.name)}</h2>{picture.draw(model, region)}"
        if len(region.boxes) > picture.MOST_BOXES:
            yield f"<p>{len(region.boxes) - picture.MOST_BOXES} more parts are not drawn.</p>"
    if len(regions) > _MOST_PICTURES:
        yield f"<p>{len(regions) - _MOST_PICTURES} more regions are not drawn.</p>"
    for title, listing in listings.items():
        yield f"<details><summary>{title}</summary><pre>{html.escape(listing)}</pre></details>"


def fragment(model: Model, listings: Mapping[str, str]) -> str:
    body = "\n".join(_parts(model, listings))
    # The second class keeps a notebook from reading dollar signs as mathematics.
    return f'<style>{_STYLE}</style>\n<div class="stillframe tex2jax_ignore">\n{body}\n</div>'


def page(model: Model, listings: Mapping[str, str]) -> str:
    return (
        '<!doctype html>\n<html lang="en"><meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width">\n'
        '<meta name="color-scheme" content="light dark">\n'
        f"<title>{_text(model.title)}: Stillframe</title>\n"
        '<body style="max-width:72em;margin:1.5em auto;padding:0 1em">\n'
        f'<h1 style="font:600 22px system-ui,sans-serif">{_text(model.title)}</h1>\n'
        f"{fragment(model, listings)}\n</body></html>\n"
    )
