"""Times as an SVG bar chart."""

from collections.abc import Sequence
from html import escape

from figures import Figure, number

ROW, LABELS, BARS, WIDTH = 22, 260, 400, 740


def bar_chart(times: Sequence[Figure]) -> str:
    """One bar for each figure, grouped by workload, all on one linear scale."""
    longest = max((figure.median for figure in times), default=1)
    shapes, y = [], 0
    for workload in dict.fromkeys(figure.workload for figure in times):
        y += ROW + 8
        shapes.append(f'<text x="10" y="{y}" font-weight="bold">{escape(workload)}</text>')
        for figure in (each for each in times if each.workload == workload):
            y += ROW
            width = max(1, round(BARS * figure.median / longest))
            colour = "#0b6bcb" if figure.case.startswith("cswbuild") else "#9aa3ad"
            shapes += [
                f'<text x="{LABELS - 8}" y="{y}" text-anchor="end">{escape(figure.case)}</text>',
                f'<rect x="{LABELS}" y="{y - 13}" width="{width}" height="16" fill="{colour}"/>',
                f'<text x="{LABELS + width + 6}" y="{y}">{number(figure.median)} s</text>',
            ]
    size = f'width="{WIDTH}" height="{y + ROW}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([head, "<title>Median times</title>", f'<rect {size} fill="white"/>', *shapes, "</svg>\n"])
