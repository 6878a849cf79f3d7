"""What the benchmark finds, how it is judged, and its table."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, ClassVar, Protocol


class Result(Protocol):
    """A dataclass that is one row of a table."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    HEAD: ClassVar[list[str]]

    def row(self) -> str: ...


@dataclass
class Figure:
    HEAD: ClassVar = ["Workload", "Case", "Median (range)", "Must reach", "Verdict", "Detail"]

    workload: str
    case: str
    values: Sequence[float]
    unit: str = "×"
    detail: str = ""
    at_least: float | None = None
    at_most: float | None = None

    @property
    def median(self) -> float:
        return statistics.median(self.values)

    @property
    def verdict(self) -> str:
        if self.at_least is not None:
            return "met" if self.median >= self.at_least else "MISSED"
        if self.at_most is not None:
            return "met" if self.median <= self.at_most else "MISSED"
        return ""

    def row(self) -> str:
        bounds = (("≥", self.at_least), ("≤", self.at_most))
        goal = " ".join(f"{sign} {bound:g} {self.unit}" for sign, bound in bounds if bound is not None)
        cells = [self.workload, self.case, spread(self.values, self.unit), goal, self.verdict, self.detail]
        return markdown_row(cells)


def markdown_row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def number(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def spread(values: Sequence[float], unit: str) -> str:
    """The median, and the range if there is one."""
    median = f"{number(statistics.median(values))} {unit}"
    return median if min(values) == max(values) else f"{median} ({number(min(values))} to {number(max(values))})"


def ratios(above: Sequence[float], below: Sequence[float]) -> list[float]:
    """Of runs that were made in turn; where one side has fewer runs, of every pairing."""
    if len(above) == len(below):
        return [a / b for a, b in zip(above, below, strict=True)]
    return [a / b for a in above for b in below]


def table(results: Sequence[Result]) -> str:
    """Each kind of result gets a table of its own."""
    tables = []
    for head, rows in groupby(results, lambda result: result.HEAD):
        tables.append([markdown_row(head), "|---" * len(head) + "|", *(result.row() for result in rows), ""])
    return "\n".join(line for lines in tables for line in lines)
