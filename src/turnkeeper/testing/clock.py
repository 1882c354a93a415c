"""A clock that moves only when told to."""

from datetime import datetime, timedelta

from turnkeeper.domain.inputs import check_moment


class FakeClock:
    """Pass it as `Keeper(clock=...)`. Set `now`, or call `advance` with a `timedelta`'s keywords."""

    def __init__(self, now: datetime | str = "2026-01-01T00:00:00Z") -> None:
        self.now = check_moment(now, "time")

    def __call__(self) -> datetime:
        return self.now

    def advance(self, seconds: float = 0, **amounts: float) -> None:
        """A negative amount sets the clock back."""
        self.now += timedelta(seconds=seconds, **amounts)
