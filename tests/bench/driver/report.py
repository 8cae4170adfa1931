"""Results as rows of comparisons, and as Markdown."""

import statistics
from dataclasses import dataclass

from .model import Figure, Sample
from .ratios import Ratio, geometric_mean
from .runner import Job, Results, medians
from .suites import Case, Table
from .wording import short

FULL_CORE = 0.9


@dataclass(frozen=True)
class Row:
    case: Case
    figure: Figure
    runs: list[list[Sample]]
    """Each contender's rounds; none where it failed."""
    rivals: int
    """How many of the contenders that follow the first it is compared with."""

    def medians_of(self, key: str) -> list[float | None]:
        return [medians(rounds).get(key) if rounds else None for rounds in self.runs]

    @property
    def values(self) -> list[float | None]:
        return self.medians_of(self.figure.key)

    @property
    def ratio(self) -> Ratio | None:
        """The first contender over the best of its rivals, if every one of them finished."""
        series = [[sample[self.figure.key] for sample in rounds]
                  for rounds in self.runs[:1 + self.rivals]]
        if len(series) < 2 or not all(each and min(each) > 0 for each in series):
            return None
        best = (max if self.figure.higher_is_better else min)(series[1:], key=statistics.median)
        return Ratio(tuple(ours / theirs for ours, theirs in zip(series[0], best)))


def rows_of(table: Table, results: Results) -> list[Row]:
    return [Row(case, figure,
                [results.get(Job.of(table, case, one), []) for one in table.contenders],
                rivals_in(table))
            for case in table.cases for figure in case.figures]


def rivals_in(table: Table) -> int:
    return 1 if table.has_one_rival else len(table.contenders) - 1


def mean_ratio(rows: list[Row]) -> Ratio | None:
    ratios = [row.ratio for row in rows if row.ratio]
    return geometric_mean(ratios) if len(ratios) == len(rows) else None


def cell_of_all(row: Row, key: str, scale: float = 1) -> str:
    values = row.medians_of(key)
    cells = ["–" if value is None else short(scale * value) for value in values]
    return " / ".join(cells) if any(values) else ""


def cpu_cells(row: Row) -> list[str]:
    is_generator_full = any(share and share > FULL_CORE
                            for share in row.medians_of("generator_cpu"))
    return [cell_of_all(row, "server_cpu", 100), cell_of_all(row, "generator_cpu", 100),
            cell_of_all(row, "server_ns_each") if is_generator_full else ""]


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
    rival = labels[1] if rivals_in(table) == 1 and len(labels) > 1 else "best peer"
    lines = [["Workload", "Figure", *labels, f"{labels[0]} ÷ {rival}",
              "Server CPU %", "Generator CPU %", "Server CPU ns each"]]
    for row in rows:
        cells = ["failed" if value is None else short(value) for value in row.values]
        lines.append([row.case.title, row.figure.label, *cells, str(row.ratio or ""),
                      *cpu_cells(row)])
    if table.has_mean and len(rows) > 1 and (mean := mean_ratio(rows)):
        lines.append(["**geometric mean**", "", *[""] * len(labels), f"**{mean}**", "", "", ""])
    return aligned(lines)
