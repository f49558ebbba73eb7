"""Intervals by the Bayesian bootstrap (Rubin 1981), smoothed by a unit at each end of the range.

A draw is sum(w * sums) / sum(w * sizes) with Gamma weights w. It lies under t exactly when
sum(w * (sums - t * sizes)) is negative, and that chance has a formula (Imhof 1961). So the
quantiles are computed, not sampled: they need no seed and carry no simulation error.
"""

import numpy as np
import scipy
from scipy.special import betaincinv, ndtri, stdtrit

from promptablate.analysis.units import FEWEST_UNITS, TIE, Floats, Units

# The trapezoid rule after substituting sinh, which suits an even integrand with a long tail.
_STEP = 0.125
_GRID = (np.arange(96) + 0.5) * _STEP
_NODES = np.sinh(_GRID)
_WEIGHTS = _STEP / np.tanh(_GRID) / np.pi

# Past this many distinct units, all but the most influential are summarised by their moments.
_EXACT_TERMS = 64


def score_interval(units: Units, alpha: float) -> tuple[float, float]:
    """For right-or-wrong data with no groups, this is the Jeffreys interval."""
    if units.sizes.max() == 1 and np.all((units.sums == 0) | (units.sums == 1)):
        right = units.sums.sum()
        low, high = betaincinv(right + 0.5, len(units) - right + 0.5, [alpha / 2, 1 - alpha / 2])
        return min(float(low), units.mean), max(float(high), units.mean)
    return (
        _lower_bound(units, (0.0, 1.0), 0.5, alpha),
        0.0 - _lower_bound(-units, (-1.0, 0.0), 0.5, alpha),
    )


def gain_interval(units: Units, alpha: float, reach: float = 1.0) -> tuple[float, float]:
    """`reach` is the largest difference that a question could show."""
    low, mirrored_high = (
        _lower_bound(side, unseen_differences(side, alpha, reach), 1.0, alpha)
        for side in (units, -units)
    )
    return low, 0.0 - mirrored_high


def excludes_zero(units: Units, alpha: float, reach: float) -> bool:
    """Whether `gain_interval` would. One chance tells that, unless the bound is all but zero."""
    side = units if units.mean > 0 else -units
    ends = unseen_differences(side, alpha, reach)
    sums, _, shapes = _smoothed(side, ends, 1.0)
    if side.mean > 0 and alpha >= 0.001 and _chance_negative(sums, shapes) < alpha / 4:
        return True
    return _lower_bound(side, ends, 1.0, alpha) > 0


def unseen_differences(units: Units, alpha: float, reach: float) -> tuple[float, float]:
    """Where the two extra units sit, for a gain's lower bound.

    For right-or-wrong data they sit at the ends of the range. Where differences come in smaller
    steps (partial credit, repeats, groups, pooling), that would hide a steady gain, so they sit
    at the ends of Student's prediction interval for one more unit. benchmarks/calibration checks
    this rule and its three safeguards.
    """
    seen = np.abs(units.sums / units.sizes)[units.sums != 0]
    if len(units) < FEWEST_UNITS or np.all(seen > reach - TIE):
        return -reach, reach
    # Unequal groups tell as much as fewer equal ones (Kish).
    worth = units.questions**2 / float(units.sizes @ units.sizes)
    width = stdtrit(max(1.0, worth - 1), 1 - alpha / 2) * np.sqrt(units.variance * (1 + 1 / worth))
    # 1. A loss is mostly a few large losses, and a small sample often misses the largest.
    below = width - units.mean + 2 * max(0.0, -units.mean)
    # 2. Ties shrink the variance, but say nothing of how large a difference is when it comes.
    ties = 1 - len(seen) / len(units)
    ends = np.clip([below, width + units.mean], ties * np.sqrt(np.mean(seen**2)), reach)
    # 3. Among many ties, the next difference is larger than all k so far with chance 1 / (k + 1).
    ends += (reach - ends) * ties / (len(seen) + 1)
    return -ends[0], ends[1]


def _lower_bound(units: Units, ends: tuple[float, float], end_weight: float, alpha: float) -> float:
    quantile = _lower_quantile(*_smoothed(units, ends, end_weight), alpha / 2)
    return min(round(float(quantile), 9), units.mean) + 0.0


def _smoothed(
    units: Units, ends: tuple[float, float], end_weight: float
) -> tuple[Floats, Floats, Floats]:
    sums, sizes, shapes = units.merged
    size = units.mean_size
    return (
        np.concatenate([sums, (ends[0] * size, ends[1] * size)]),
        np.concatenate([sizes, (size, size)]),
        np.concatenate([shapes, (end_weight, end_weight)]),
    )


def _lower_quantile(sums: Floats, sizes: Floats, shapes: Floats, tail: float) -> float:
    total = shapes @ sizes
    centre = float(shapes @ sums / total)
    spread = float(np.sqrt(shapes @ (sums - centre * sizes) ** 2) / total)
    z = float(ndtri(tail))

    def excess(t: float) -> float:
        chance = _chance_negative(sums - t * sizes, shapes)
        return float(ndtri(min(max(chance, 1e-12), 1 - 1e-12))) - z

    values = sums / sizes
    # No Gamma's tail is longer than this, and the integral is not accurate much further out.
    low, high = max(values.min(), centre - (z**2 + 2) * spread), min(values.max(), centre + spread)
    try:
        return float(scipy.optimize.brentq(excess, low, high, xtol=1e-10))
    except ValueError:  # The tail is too small to compute.
        return float(values.min())


def _chance_negative(scales: Floats, shapes: Floats) -> float:
    """The chance that a sum of Gamma(shape) * scale is negative."""
    if len(scales) > _EXACT_TERMS:
        scales, shapes = _summarised(scales, shapes)
    terms = np.outer(_NODES / np.sqrt(shapes @ scales**2), scales)
    phase = np.arctan(terms) @ shapes
    size = np.exp(-0.5 * (np.log1p(terms**2) @ shapes))
    return 0.5 - float(_WEIGHTS @ (np.sin(phase) * size))


def _summarised(scales: Floats, shapes: Floats) -> tuple[Floats, Floats]:
    """The largest terms, and for the rest one Gamma per sign with their mean and variance."""
    magnitude = np.abs(scales)
    large = magnitude > np.partition(magnitude, -_EXACT_TERMS)[-_EXACT_TERMS]
    kept_scales, kept_shapes = [scales[large]], [shapes[large]]
    rest = np.where(large, 0.0, scales)
    for side in (np.maximum(rest, 0), np.minimum(rest, 0)):
        mean, variance = shapes @ side, shapes @ side**2
        if variance > 0:
            kept_scales.append(np.array([variance / mean]))
            kept_shapes.append(np.array([mean**2 / variance]))
    return np.concatenate(kept_scales), np.concatenate(kept_shapes)
