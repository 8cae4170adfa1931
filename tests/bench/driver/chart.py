"""The throughput tables as an SVG chart: a panel for each set-up, a group of bars per workload."""

from html import escape
from typing import Iterator

from .report import Row, mean_ratio, rows_of
from .runner import Results
from .suites import Table
from .wording import heading, short, times

MARGIN = 24
NAMES_WIDTH = 92
PANEL_WIDTH = 264
LONGEST_BAR = 140
RATIO_END = PANEL_WIDTH - MARGIN
HEAD_HEIGHT = 136
BAR_PITCH = 13
ROW_PADDING = 9
MIN_WIDTH = 640

# The chart has a background of its own, so it can be read even on a page of the other shade.
STYLE = """
text { font: 12px system-ui, -apple-system, "Segoe UI", Helvetica, Arial, sans-serif;
       fill: #1f2328 }
.card { fill: #ffffff; stroke: #d1d9e0 } .rule { stroke: #e4e8ec }
.title { font-size: 18px } .title, .strong { font-weight: 600 } .end { text-anchor: end }
.quiet { fill: #59636e } .small { font-size: 10px }
.fanbus { fill: #0969da } .redis { fill: #dd8f87 } .valkey { fill: #ad9fd6 } .nats { fill: #79b79d }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc } .quiet { fill: #9198a1 }
  .card { fill: #0d1117; stroke: #3d444d } .rule { stroke: #262c36 }
  .fanbus { fill: #4493f8 } .redis { fill: #b0645c } .valkey { fill: #8574b8 }
  .nats { fill: #4c8f73 }
}
"""


def text(x: float, y: float, content: str, classes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" class="{classes}">{escape(content)}</text>'


def box(x: float, y: float, width: float, height: float, classes: str, radius: int = 2) -> str:
    return (f'<rect x="{x}" y="{y}" width="{width:.1f}" height="{height}" rx="{radius}" '
            f'class="{classes}"/>')


def row_height(table: Table) -> int:
    return len(table.contenders) * BAR_PITCH + 2 * ROW_PADDING


def bars(table: Table, row: Row, x: int, y: int) -> Iterator[str]:
    most = max(value or 1 for value in row.values)
    for index, (contender, value) in enumerate(zip(table.contenders, row.values)):
        top = y + ROW_PADDING + index * BAR_PITCH
        length = max(LONGEST_BAR * (value or 0) / most, 1.5)
        yield box(x, top + 1, length, BAR_PITCH - 3, contender.program)
        yield text(x + length + 5, top + 10, short(value) if value else "failed", "small quiet")
    if ratio := row.ratio:
        yield text(x + RATIO_END, y + row_height(table) / 2 + 4, times(ratio.median), "strong end")


def panel(table: Table, results: Results, x: int) -> Iterator[str]:
    rows = rows_of(table, results)
    yield text(x, HEAD_HEIGHT - 28, heading(table.setup.title), "strong")
    if mean := mean_ratio(rows):
        yield text(x, HEAD_HEIGHT - 11, f"{times(mean.median)} the best peer, geometric mean",
                   "quiet")
    for index, row in enumerate(rows):
        yield from bars(table, row, x, HEAD_HEIGHT + index * row_height(table))


def frame(table: Table, width: int) -> Iterator[str]:
    """The title, the legend and the workloads' names, which the panels share."""
    yield text(MARGIN, 38, "Deliveries per second", "title")
    yield text(MARGIN, 57, "Longer is better. Each group of bars has its own scale.", "quiet")
    for index, contender in enumerate(table.contenders):
        x = MARGIN + index * NAMES_WIDTH
        yield box(x, 70, 10, 10, contender.program)
        yield text(x + 16, 79, contender.label)
    for index, case in enumerate(table.cases):
        y = HEAD_HEIGHT + index * row_height(table)
        yield f'<path d="M{MARGIN} {y + 0.5}H{width - MARGIN}" class="rule"/>'
        yield text(MARGIN, y + row_height(table) / 2 + 4, case.title)


def svg(tables: list[Table], results: Results, footnotes: list[str]) -> str:
    """The tables must have the same cases and contenders."""
    width = max(MARGIN + NAMES_WIDTH + len(tables) * PANEL_WIDTH, MIN_WIDTH)
    bottom = HEAD_HEIGHT + len(tables[0].cases) * row_height(tables[0])
    height = bottom + 14 * len(footnotes) + MARGIN
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
             f'viewBox="0 0 {width} {height}" role="img">',
             "<title>Deliveries per second, by workload and server</title>",
             f"<style>{STYLE}</style>",
             box(0.5, 0.5, width - 1, height - 1, "card", radius=8),
             *frame(tables[0], width)]
    for index, table in enumerate(tables):
        parts += panel(table, results, MARGIN + NAMES_WIDTH + index * PANEL_WIDTH)
    for index, note in enumerate(footnotes):
        parts.append(text(MARGIN, bottom + 18 + 14 * index, note, "small quiet"))
    return "\n".join([*parts, "</svg>\n"])
