"""The current weather, from Open-Meteo."""

import json
from typing import Annotated, Any
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import urlopen

from django.conf import settings
from pydantic import Field

from tools_app import ToolError, tool

GEOCODING = "https://geocoding-api.open-meteo.com"
FORECAST = "https://api.open-meteo.com"
_MAX_BYTES = 1_000_000
_COUNTRY_CODES = {"usa": "us", "united states of america": "us", "uk": "gb", "uae": "ae"}
_WMO_CODES = {
    "clear": (0,),
    "mostly clear": (1,),
    "partly cloudy": (2,),
    "overcast": (3,),
    "fog": (45, 48),
    "drizzle": (51, 53, 55),
    "freezing drizzle": (56, 57),
    "light rain": (61,),
    "rain": (63,),
    "heavy rain": (65,),
    "freezing rain": (66, 67),
    "snow": (71, 73, 77),
    "heavy snow": (75,),
    "rain showers": (80, 81, 82),
    "snow showers": (85, 86),
    "thunderstorm": (95,),
    "thunderstorm with hail": (96, 99),
}
_CONDITIONS = {code: words for words, codes in _WMO_CODES.items() for code in codes}

Place = dict[str, Any]


@tool(side_effects=False)
def get_weather(
    city: Annotated[str, "City name, optionally with its country", Field(max_length=200)],
) -> dict[str, Any]:
    """Get the current weather in a city, in Celsius."""
    place = _find(city.strip())
    current = _get(
        FORECAST,
        "/v1/forecast",
        # The geocoder leaves out fields that are zero, such as Greenwich's longitude.
        latitude=place.get("latitude", 0),
        longitude=place.get("longitude", 0),
        current="temperature_2m,weather_code,relative_humidity_2m,wind_speed_10m",
    ).get("current", {})
    if current.get("temperature_2m") is None:
        raise ToolError(f"The weather service has no reading for {_label(place)}.")
    report = {
        "place": _label(place),
        "temperature_celsius": current["temperature_2m"],
        "conditions": _CONDITIONS.get(current.get("weather_code")),
        "humidity_percent": current.get("relative_humidity_2m"),
        "wind_kmh": current.get("wind_speed_10m"),
        "source": "Open-Meteo.com (CC BY 4.0)",
    }
    return {name: value for name, value in report.items() if value is not None}


def _find(city: str) -> Place:
    if places := _search(city, count=1):
        return places[0]
    # The geocoder may not understand what follows a comma, as in "Paris, Texas, USA".
    name, *areas = (part.strip() for part in city.split(","))
    places = _search(name, count=100) if areas else []
    for place in places:
        if all(_lies_in(place, area) for area in areas if area):
            return place
    others = "; ".join(dict.fromkeys(map(_label, places[:8])))
    advice = f"These exist: {others}." if others else "Check the spelling or try a city nearby."
    raise ToolError(f"Found no place called {city!r}. {advice}")


def _search(name: str, count: int) -> list[Place]:
    return list(_get(GEOCODING, "/v1/search", name=name, count=count).get("results", []))


def _lies_in(place: Place, area: str) -> bool:
    area = area.casefold().replace(".", "").removeprefix("the ")
    names = (place.get(key, "") for key in ("country", "country_code", "admin1", "admin2"))
    return _COUNTRY_CODES.get(area, area) in {n.casefold().removeprefix("the ") for n in names}


def _label(place: Place) -> str:
    parts = (place.get(key) for key in ("name", "admin1", "country"))
    return ", ".join(dict.fromkeys(filter(None, parts)))


def _get(host: str, path: str, **query: object) -> dict[str, Any]:
    url = f"{(settings.AGENTSITE_WEATHER_URL or host).rstrip('/')}{path}?{urlencode(query)}"
    try:
        with urlopen(url, timeout=9) as response:
            return dict(json.loads(response.read(_MAX_BYTES)))
    except HTTPError as error:
        with error:
            reason = error.read(300).decode(errors="replace")
        raise ToolError(f"The weather service answered {error.code}: {reason}") from None
    except OSError as error:
        raise ToolError(f"The weather service cannot be reached: {error}") from None
    except (ValueError, TypeError):
        raise ToolError("The weather service sent something other than its JSON.") from None
