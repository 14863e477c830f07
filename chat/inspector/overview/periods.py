"""The hours, days and months that usage is counted in, in UTC, and the ranges made of them."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta


@dataclass(frozen=True)
class Grain:
    name: str
    width: int  # A period is named by this much of its ISO 8601 time.
    longest: timedelta
    label: str
    kept: timedelta | None  # A little longer than the ranges that use it.

    def period(self, moment: datetime) -> str:
        return moment.isoformat()[: self.width]

    def start(self, period: str) -> datetime:
        return datetime.fromisoformat(period + "0000-01-01T00"[self.width :]).replace(tzinfo=UTC)

    def next(self, period: str) -> str:
        return self.period(self.start(period) + self.longest)

    def previous(self, period: str) -> str:
        return self.period(self.start(period) - timedelta(seconds=1))

    def oldest_kept(self, now: datetime) -> str:
        return self.period(now - self.kept) if self.kept else ""


HOUR = Grain("hour", 13, timedelta(hours=1), "H:i", timedelta(days=2))
DAY = Grain("day", 10, timedelta(days=1), "M j", timedelta(days=32))
MONTH = Grain("month", 7, timedelta(days=31), "M ’y", None)
GRAINS = (HOUR, DAY, MONTH)


@dataclass(frozen=True)
class Range:
    label: str
    grain: Grain
    length: int | None  # In periods, the present one included. None is all time.

    def first(self, now: datetime) -> str:
        if self.length is None:
            return ""
        period = self.grain.period(now)
        for _ in range(self.length - 1):
            period = self.grain.previous(period)
        return period


RANGES = {
    "24h": Range("24 hours", HOUR, 24),
    "7d": Range("7 days", DAY, 7),
    "30d": Range("30 days", DAY, 30),
    "12m": Range("12 months", MONTH, 12),
    "all": Range("All time", MONTH, None),
}
