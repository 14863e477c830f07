"""Where a moment lies on a timeline."""

from bisect import bisect_right
from collections.abc import Sequence
from datetime import datetime

LONGEST_PAUSE = 0.15  # As a share of the time at work.
SHORT_PAUSE_SECONDS = 1


class Clock:
    """Long pauses are shortened, or a night's wait for approval would leave the rest no room."""

    def __init__(self, begin: datetime, work: Sequence[tuple[datetime, datetime]], end: datetime):
        self.begin, self.shortened = begin, False
        spans = sorted((self._since(a), self._since(b)) for a, b in [*work, (end, end)])
        longest = max(SHORT_PAUSE_SECONDS, LONGEST_PAUSE * sum(b - a for a, b in spans))
        self._moments, self._places = [0.0], [0.0]
        for start, stop in spans:
            self._advance(start, longest)
            self._advance(stop, stop)

    def place(self, moment: datetime) -> float:
        """From 0 to 100."""
        moments, places, at = self._moments, self._places, self._since(moment)
        after = bisect_right(moments, at)
        if after == len(moments):
            return 100
        share = (at - moments[after - 1]) / (moments[after] - moments[after - 1])
        return (places[after - 1] + share * (places[after] - places[after - 1])) / places[-1] * 100

    def _since(self, moment: datetime) -> float:
        return max(0, (moment - self.begin).total_seconds())  # Two machines' clocks may differ.

    def _advance(self, to: float, longest: float) -> None:
        if (passed := to - self._moments[-1]) > 0:
            self.shortened |= passed > longest
            self._moments.append(to)
            self._places.append(self._places[-1] + min(passed, longest))
