import pytest

from tests.support.weather import WeatherServer
from tools_app import ToolError
from tools_app.builtins import get_weather


@pytest.fixture(autouse=True)
def server(settings):
    with WeatherServer() as server:
        settings.AGENTSITE_WEATHER_URL = server.url + "/"
        yield server


def test_it_reports_the_place_the_weather_and_the_source():
    assert get_weather("Rome") == {
        "place": "Rome, Lazio, Italy",
        "temperature_celsius": 15,
        "conditions": "partly cloudy",
        "humidity_percent": 64,
        "wind_kmh": 7.2,
        "source": "Open-Meteo.com (CC BY 4.0)",
    }


@pytest.mark.parametrize(
    ("city", "celsius"),
    [("berlin", 12), ("Rome, Italy", 15), ("Rome, Georgia, U.S.A.", 21.5), ("Greenwich, UK", 0)],
)
def test_it_finds_the_place_that_was_meant(city, celsius):
    assert get_weather(city)["temperature_celsius"] == celsius


def test_it_does_not_pass_off_another_place():
    with pytest.raises(ToolError, match="These exist: Rome, Lazio, Italy; Rome, Georgia"):
        get_weather("Rome, France")


def test_a_name_stays_a_name(server):
    with pytest.raises(ToolError, match="Found no place"):
        get_weather("Łódź&count=5#")
    assert server.requests == [("/v1/search", {"name": "Łódź&count=5#", "count": "1"})]


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((429, b'{"error": true, "reason": "Daily limit"}'), "429.*Daily limit"),
        ((200, b"<html>"), "other than its JSON"),
        ((200, b'{"results": [{"name": "Rome"}]}'), "no reading for Rome"),
    ],
)
def test_a_failing_service_is_explained(server, reply, message):
    server.reply = reply
    with pytest.raises(ToolError, match=message):
        get_weather("Rome")


def test_a_service_that_is_down_is_explained(settings):
    with WeatherServer() as stopped:
        settings.AGENTSITE_WEATHER_URL = stopped.url
    with pytest.raises(ToolError, match="cannot be reached"):
        get_weather("Rome")
