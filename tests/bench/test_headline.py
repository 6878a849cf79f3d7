"""How the benchmark judges a job against the same job without cswbuild."""

from figures import Figure, table
from headline import Comparison
from storage import Usage


def cells(comparison):
    return [cell.strip() for cell in comparison.row().split("|")[3:-2]]


def test_a_job_is_judged_by_its_time_against_the_peers():
    assert cells(Comparison("unchanged", Usage(42, 120_000), Usage(40, 50_000))) == [
        "42 s; 120,000 requests",
        "40 s; 50,000 requests",
        "1.05 times as long",
        "1.1 times as long: met",
        "1 times as long: MISSED",
    ]


def test_each_bound_of_a_goal_has_its_own_verdict():
    assert cells(Comparison("worker", Usage(10, 30_000), Usage(30, 20_000)))[2:] == [
        "3.00 times as fast",
        "2.5 times as fast: met; fewer requests: MISSED",
        "5 times as fast: MISSED",
    ]
    assert cells(Comparison("pre-step", Usage(9, 100_000)))[3] == "8 s: MISSED; 120,000 requests: met"


def test_each_kind_of_result_has_its_own_table():
    first, second = table([Comparison("pre-step", Usage(1, 1)), Figure("w", "time", [1], "s")]).split("\n\n")
    assert (first[:5], second[:10]) == ("| Row", "| Workload")
