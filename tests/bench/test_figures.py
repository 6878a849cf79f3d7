"""The benchmark's statistics, table and chart."""

from xml.etree import ElementTree

from chart import bar_chart
from figures import Figure, ratios, table


def test_runs_are_paired_in_turn_or_else_each_with_each():
    assert ratios([10, 30], [2, 3]) == [5, 10]
    assert ratios([12], [2, 3]) == [6, 4]


def test_the_table_judges_the_median_and_shows_the_range():
    figures = [
        Figure("w", "speed", [9, 2, 2.4], detail="tar | crane", at_least=2.5),
        Figure("w", "sent", [0], "layers", at_most=0),
        Figure("w", "time", [1234.5678], "s"),
    ]
    assert table(figures).splitlines()[2:] == [
        r"| w | speed | 2.4 × (2 to 9) | ≥ 2.5 × | MISSED | tar \| crane |",
        "| w | sent | 0 layers | ≤ 0 layers | met |  |",
        "| w | time | 1235 s |  |  |  |",
    ]


def test_bars_are_in_proportion():
    svg = ElementTree.fromstring(bar_chart([Figure("a<b", "cswbuild", [5], "s"), Figure("a<b", "crane", [20], "s")]))
    assert [bar.get("width") for bar in svg.findall("{*}rect[@x]")] == ["100", "400"]
