"""Coverage, width and power of intervals for a gain, ours beside other methods'."""

from dataclasses import dataclass

import methods
import numpy as np
from methods import Paired
from tables import check, percent, print_header, print_row
from worlds import CORNERS, World

from promptablate.analysis.analyse import analyse

# With A and B both on, 6 points beyond their own 8 and 4.
FACTORIAL = tuple(round(0.6 + 0.08 * a + 0.04 * b + 0.06 * a * b, 2) for a, b, _ in CORNERS)


@dataclass(frozen=True)
class Scenario:
    world: World
    # In a factorial, the factors of the effect.
    effect: str = ""

    @property
    def signs(self):
        if not self.effect:
            return np.array([-1, 1])
        columns = ["ABC".index(factor) for factor in self.effect]
        return (2 * np.array(CORNERS)[:, columns] - 1).prod(axis=1)

    def pair(self, sample):
        def side(sign):
            scores = sample.scores[:, self.signs == sign]
            return scores.mean(axis=(0, 1))

        return Paired(side(-1), side(1), sample.unit, scale=max(1, len(self.effect)))

    @property
    def truth(self):
        mean = 2 * np.mean(self.signs * self.world.true_scores)
        return round(float(mean) * max(1, len(self.effect)), 12)

    def __str__(self):
        return (
            f"{self.world}, effect of {' × '.join(self.effect)}" if self.effect else str(self.world)
        )


def _scenarios(*worlds):
    return [Scenario(world) for world in worlds]


RIGHT_OR_WRONG, PARTIAL = "Right or wrong", "Partial credit"
FAMILIES = {
    RIGHT_OR_WRONG: _scenarios(
        *(
            World(scores, n, alike=alike)
            for n in (10, 27, 100)
            for scores, alike in [
                ((0.5, 0.5), 0.5),
                ((0.5, 0.7), 0.8),
                ((0.7, 0.8), 0.95),
                ((0.9, 0.98), 0.8),
                ((0.98, 0.98), 0.8),
            ]
        ),
        World((0.5, 0.53), 1000),
        World((0.97, 0.98), 1000),
    ),
    "Repeats": _scenarios(
        *(World(s, n, repeats=5) for n in (10, 27, 100) for s in [(0.5, 0.6), (0.9, 0.98)]),
        World((0.8, 0.82), 1000, repeats=3),
    ),
    PARTIAL: _scenarios(
        *(
            world
            for n, gain in [(10, 0.08), (27, 0.05), (100, 0.025)]
            for world in [
                World((0.6, round(0.6 + gain, 3)), n, partial=True, alike=0.92),
                World((0.9, round(0.9 + 0.6 * gain, 3)), n, partial=True, alike=0.85),
                World((0.6, round(0.6 + gain / 5, 3)), n, partial=True, alike=0.995),
                World((0.6, round(0.6 + 1.5 * gain, 4)), n, partial=True, steps=4),
            ]
        ),
        World((0.9, 0.98), 27, partial=True),
        World((0.6, 0.61), 1000, partial=True),
    ),
    "Unequal groups": _scenarios(
        *(
            world
            for groups in (8, 30)
            for world in [
                World((0.5, 0.65), groups, grouped=True),
                World((0.9, 0.98), groups, grouped=True),
                World((0.5, 0.8), groups, grouped=True, alike=0.5),
                World((0.5, 0.5), groups, grouped=True, size_effect=0.2),
                World((0.6, 0.65), groups, grouped=True, partial=True),
            ]
        )
    ),
    "Pooled": _scenarios(
        *(World(s, n, models=5) for n in (10, 27, 100) for s in [(0.5, 0.6), (0.9, 0.98)]),
        World((0.6, 0.7), 30, grouped=True, models=3),
    ),
    "Factorial": [
        Scenario(World(FACTORIAL, n, factorial=True), effect)
        for n in (10, 27, 100)
        for effect in ("A", "AB")
    ],
}
# No method with the t test's power can allow for a failure that the sample does not hold.
BEYOND_REACH = _scenarios(
    *(World((0.6, 0.62), n, partial=True, alike=0.995, crashes=0.04) for n in (27, 100))
)

METHODS = {
    "promptablate": methods.ours,
    "percentile bootstrap": methods.percentile_bootstrap,
    "t": methods.t_interval,
    "MLflow": methods.mlflow,
    "evalstats": methods.evalstats,
}
PACKAGES = ("MLflow", "evalstats")


@dataclass(frozen=True)
class Record:
    coverage: float
    width: float
    power: float


def measure(scenario, method, studies):
    """Right-or-wrong studies often repeat, so each distinct one is analysed once."""
    known, rows = {}, []
    for number, sample in enumerate(scenario.world.studies(studies)):
        pair = scenario.pair(sample)
        repeats = scenario in FAMILIES[RIGHT_OR_WRONG]
        key = np.sort(pair.units.sums).tobytes() if repeats else number
        if key not in known:
            known[key] = method(pair)
        rows.append(known[key])
    low, high, better = np.array(rows, dtype=float).T
    covered = (low - 1e-12 <= scenario.truth) & (scenario.truth <= high + 1e-12)
    return Record(covered.mean(), (high - low).mean(), better.mean())


def confirm_shortcut(scenario):
    """`methods.ours` skips the table of trials, for speed. It must say what `analyse` says."""
    for sample in scenario.world.studies(5):
        rows = analyse(sample.trials(), scenario.world.design()).headline
        row = next(r for r in rows if getattr(r, "factors", ()) == tuple(scenario.effect))
        low, high, better = methods.ours(scenario.pair(sample))
        np.testing.assert_allclose([row.low, row.high], [low, high], atol=1e-6)
        assert better == (row.low > 0 and row.p < methods.ALPHA)


def run(studies, package_studies):
    names = [name for name in METHODS if package_studies or name not in PACKAGES]
    if package_studies:
        example = Scenario(World((0.6, 0.65), 27, partial=True))
        methods.confirm_mlflow(example.pair(next(example.world.studies(1))))
    records = {}
    for family, scenarios in {**FAMILIES, "Rare large losses": BEYOND_REACH}.items():
        print_header(f"{family}: coverage / power, %", "scenario", *names)
        for scenario in scenarios:
            confirm_shortcut(scenario)
            found = records[scenario] = {
                name: measure(
                    scenario, METHODS[name], package_studies if name in PACKAGES else studies
                )
                for name in names
            }
            print_row(
                scenario, *(f"{percent(r.coverage)} / {100 * r.power:.0f}" for r in found.values())
            )
    _summarise(records, names)
    _check(records, studies)


def _summarise(records, names):
    everything = [scenario for scenarios in FAMILIES.values() for scenario in scenarios]
    print_header("Mean coverage (worst) / mean power, %", "scenarios", *names)
    for family, scenarios in {**FAMILIES, "All": everything}.items():
        cells = []
        for name in names:
            coverage = [records[s][name].coverage for s in scenarios]
            power = np.mean([records[s][name].power for s in scenarios if s.truth > 0])
            cells.append(
                f"{percent(np.mean(coverage))} ({percent(min(coverage))}) / {100 * power:.0f}"
            )
        print_row(f"{family} ({len(scenarios)})", *cells)
    print()


def _check(records, studies):
    ours = {s: records[s]["promptablate"] for scenarios in FAMILIES.values() for s in scenarios}
    coverage = [record.coverage for record in ours.values()]
    check("mean coverage of 94.5 %", percent(np.mean(coverage)), np.mean(coverage) >= 0.945)
    check("worst coverage of 92 %", percent(min(coverage)), min(coverage) >= 0.92)

    binary = FAMILIES[RIGHT_OR_WRONG]
    theirs = np.mean([measure(s, methods.bonett_price, studies).width for s in binary])
    ratio = np.mean([ours[s].width for s in binary]) / theirs
    check(
        "mean width within 5 % of Bonett and Price's", f"{ratio:.3f} times", abs(ratio - 1) <= 0.05
    )

    behind = {s: records[s]["t"].power - ours[s].power for s in ours if s.world.partial}
    smooth = max(gap for s, gap in behind.items() if not s.world.steps)
    target = "power on smooth partial credit within 10 points of the t test's"
    check(target, f"{percent(smooth)} behind at worst", smooth <= 0.10)
    # A rubric ties on many questions, and an exact test needs six that differ.
    gaps = (f"{percent(gap)} at n = {s.world.units}" for s, gap in behind.items() if s.world.steps)
    print(f"- On a rubric, power is behind the t test's by {', '.join(gaps)}.")
