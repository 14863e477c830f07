from datetime import UTC, datetime, timedelta

import pytest

from tools_app import ToolError
from tools_app.builtins import get_current_time


@pytest.mark.parametrize(("zone", "hours"), [(None, 0), ("", 0), ("asia/hong kong", 8)])
def test_it_gives_the_time_with_its_offset(zone, hours):
    before = datetime.now(UTC).replace(microsecond=0)
    now = datetime.fromisoformat(get_current_time(zone).split()[0])
    assert before <= now <= datetime.now(UTC)
    assert now.utcoffset() == timedelta(hours=hours)


@pytest.mark.parametrize("zone", ["Mars/Olympus", "Europe", "../UTC"])
def test_an_unknown_zone_gets_an_example(zone):
    with pytest.raises(ToolError, match="Asia/Tokyo"):
        get_current_time(zone)
