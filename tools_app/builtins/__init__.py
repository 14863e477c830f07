"""The tools that come with Agentsite."""

from tools_app.builtins.calculator import calculate, celsius_to_fahrenheit
from tools_app.builtins.clock import get_current_time
from tools_app.builtins.documents import read_document, search_document
from tools_app.builtins.fetch import fetch_url
from tools_app.builtins.mail import send_email
from tools_app.builtins.python import run_python
from tools_app.builtins.search import web_search
from tools_app.builtins.weather import get_weather

__all__ = [
    "calculate",
    "celsius_to_fahrenheit",
    "fetch_url",
    "get_current_time",
    "get_weather",
    "read_document",
    "run_python",
    "search_document",
    "send_email",
    "web_search",
]
