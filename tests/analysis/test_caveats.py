import pytest

from promptablate.analysis.analyse import analyse
from promptablate.core.design import Design


@pytest.mark.parametrize(
    ("pairs", "verdict", "caveats"),
    [
        # Each key is a question's (baseline, strategy) results, and each value how many there are.
        ({(1, "unparsed"): 10, (1, 1): 17}, "worse", ("unparsed",)),
        ({("cut_off", 1): 10, (1, 1): 17}, "better", ("cut_off",)),
        ({(0, 1): 20, ("refused", 1): 1, (1, 1): 6}, "better", ()),
        ({(0, 1): 7, ("unparsed", 0): 6, (0, "unparsed"): 6}, "better", ()),
        ({(1, "unparsed"): 6, (1, "cut_off"): 6, (1, 1): 15}, "worse", ("unparsed", "cut_off")),
        ({("cut_off", "cut_off"): 300}, "equivalent", ("cut_off",)),
        ({("cut_off", "cut_off"): 27}, "unclear", ("cut_off",)),
        ({(0, "cut_off"): 9, (1, 1): 18}, "unclear", ("cut_off",)),
        ({(0, "unparsed"): 1, (1, 1): 26}, "unclear", ()),
        ({(0, 1): 6, (1, None): 3, (1, 1): 18}, "better", ("missing",)),
        ({(0, 1): 6, (0, None): 3, (1, 1): 18}, "better", ()),
        ({(0, 1): 20, (1, None): 1, (1, 1): 6}, "better", ()),
        ({(1, None): 30, (1, 1): 300}, "equivalent", ("missing",)),
        ({(1, None): 9, (1, 1): 18}, "unclear", ("missing",)),
    ],
)
def test_failures_are_named_only_where_they_could_explain_the_verdict(
    table, pairs, verdict, caveats
):
    plain, new = zip(*(pair for pair, count in pairs.items() for _ in range(count)), strict=True)
    (row,) = analyse(table({"plain": plain, "new": new}), Design("plain")).comparisons
    assert (row.verdict, row.caveats) == (verdict, caveats)
