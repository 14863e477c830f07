import base64
import json

import pytest

from tests.support.search import SearchServer
from tests.tools_app.calls import call
from tools_app.builtins import search, web_search


@pytest.fixture
def searxng(settings):
    with SearchServer() as server:
        settings.AGENTSITE_SEARXNG_URL = server.url
        yield server


def test_it_is_not_offered_until_configured(settings):
    assert web_search.tool.missing() == ["AGENTSITE_SEARXNG_URL"]
    settings.AGENTSITE_SEARXNG_URL = "http://127.0.0.1:9"
    assert web_search.tool.missing() == []


@pytest.mark.parametrize("ending", ["", "/", "/search"])
async def test_it_lists_the_best_results(searxng, settings, ending):
    settings.AGENTSITE_SEARXNG_URL += ending
    searxng.finds(*(f"https://example.org/{n}" for n in range(20)), unresponsive=[["bing", "x"]])

    outcome = await call(web_search, query="café & format=csv")

    results = json.loads(outcome.text)["results"]
    assert web_search.tool.lists_urls and len(results) == 8
    assert results[0] == {
        "title": "Title 1",
        "url": "https://example.org/0",
        "snippet": "Snippet 1",
    }
    assert searxng.requests[0][1] == {"q": "café & format=csv", "format": "json"}


async def test_finding_nothing_differs_from_engines_failing(searxng):
    searxng.finds()
    assert (await call(web_search, query="a")).text == '{"results": []}'
    searxng.finds(unresponsive=[["google", "CAPTCHA"]])
    outcome = await call(web_search, query="a")
    assert outcome.status == "error" and "google (CAPTCHA)" in outcome.text


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ({"status": 403}, "add json to search.formats"),
        ({"status": 429}, "limiter"),
        ({"status": 302, "Location": "/elsewhere"}, "answered 302"),
        ({"body": b"<html>"}, "other than its JSON"),
        ({"body": b'{"results": [1]}'}, "other than its JSON"),
        ({"body": b" " * 2_000_001}, "limit of 2 MB"),
    ],
)
async def test_a_bad_reply_is_explained(searxng, reply, words):
    searxng.page("/search", **reply)
    outcome = await call(web_search, query="a")
    assert outcome.status == "error" and words in outcome.text
    assert len(searxng.requests) == 1


async def test_a_slow_server_is_given_up_on(searxng, monkeypatch):
    monkeypatch.setattr(search, "MAX_SECONDS", 0.1)
    searxng.page("/search", hangs=True)
    assert "did not answer within" in (await call(web_search, query="a")).text


async def test_a_password_in_the_address_is_sent_but_never_shown(searxng, settings):
    settings.AGENTSITE_SEARXNG_URL = searxng.url.replace("//", "//me:hunter22@")
    searxng.finds(unresponsive=[["proxy", "bad password hunter22"]])

    outcome = await call(web_search, query="a")

    assert base64.b64decode(searxng.requests[0][2]["Authorization"][6:]) == b"me:hunter22"
    assert "bad password [secret]" in outcome.text
