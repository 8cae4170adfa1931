"""Results as rows of comparisons, and as Markdown."""

import statistics
from dataclasses import dataclass

from .model import Figure, Sample
from .runner import Job, Results
from .suites import Case, Table
from .wording import short, times


@dataclass(frozen=True)
class Row:
    case: Case
    figure: Figure
    samples: list[Sample | None]
    """One for each contender; None where it failed."""

    @property
    def values(self) -> list[float | None]:
        return [sample[self.figure.key] if sample else None for sample in self.samples]

    @property
    def ratio(self) -> float | None:
        """The first contender over the best of the rest, if every one of them finished."""
        values = [value for value in self.values if value is not None and value > 0]
        if len(values) < max(len(self.samples), 2):
            return None
        return values[0] / (max if self.figure.higher_is_better else min)(values[1:])


def rows_of(table: Table, results: Results) -> list[Row]:
    return [Row(case, figure, [results.get(Job.of(table, case, one)) for one in table.contenders])
            for case in table.cases for figure in case.figures]


def mean_ratio(rows: list[Row]) -> float | None:
    ratios = [row.ratio for row in rows if row.ratio]
    return statistics.geometric_mean(ratios) if len(ratios) == len(rows) else None


def cpu_cell(row: Row, key: str) -> str:
    shares = [f"{100 * sample[key]:.0f}" if sample and key in sample else "–"
              for sample in row.samples]
    return " / ".join(shares) if set(shares) != {"–"} else ""


def aligned(lines: list[list[str]]) -> str:
    """Leaves out columns that have only a heading. The first two are text, the rest numbers."""
    columns = []
    for index, cells in enumerate(zip(*lines)):
        if any(cells[1:]):
            width = max(3, *map(len, cells))
            padded = [cell.ljust(width) if index < 2 else cell.rjust(width) for cell in cells]
            columns.append([padded[0], "-" * (width - 1) + ("-" if index < 2 else ":"),
                            *padded[1:]])
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*columns))


def markdown(table: Table, results: Results) -> str:
    rows = rows_of(table, results)
    labels = [contender.label for contender in table.contenders]
    rival = labels[1] if len(labels) == 2 else "best peer"
    lines = [["Workload", "Figure", *labels, f"{labels[0]} ÷ {rival}",
              "Server CPU %", "Generator CPU %"]]
    for row in rows:
        cells = ["failed" if value is None else short(value) for value in row.values]
        lines.append([row.case.title, row.figure.label, *cells, times(row.ratio),
                      cpu_cell(row, "server_cpu"), cpu_cell(row, "generator_cpu")])
    if table.has_mean and len(rows) > 1 and (mean := mean_ratio(rows)):
        lines.append(["**geometric mean**", "", *[""] * len(labels), f"**{times(mean)}**", "", ""])
    return aligned(lines)
