"""Ratios from paired rounds, and how sure they are."""

import math
import statistics
from dataclasses import dataclass

from .wording import times

CONFIDENCE = 0.9


@dataclass(frozen=True)
class Ratio:
    rounds: tuple[float, ...]
    """Each is of two runs that came one soon after the other, so a drifting machine cancels out."""

    @property
    def median(self) -> float:
        return statistics.median(self.rounds)

    @property
    def interval(self) -> tuple[float, float] | None:
        """Holds the true median, whatever the distribution: each round is below that by the toss of
        a coin. None if the rounds are too few."""
        ordered, count = sorted(self.rounds), len(self.rounds)
        interval, chance_outside = None, 0.0
        for left_out in range(count // 2):
            chance_outside += 2 * math.comb(count, left_out) / 2 ** count
            if chance_outside <= 1 - CONFIDENCE:
                interval = ordered[left_out], ordered[-1 - left_out]
        return interval

    def __str__(self) -> str:
        bounds = "–".join(times(bound).removesuffix("×") for bound in self.interval or ())
        return f"{times(self.median)} ({bounds})" if bounds else times(self.median)


def geometric_mean(ratios: list[Ratio]) -> Ratio:
    return Ratio(tuple(map(statistics.geometric_mean, zip(*(ratio.rounds for ratio in ratios)))))
