"""Every URL here is that of a server which the test started on loopback."""

import gzip
import tracemalloc

import pytest

from tests.support import files
from tests.support.search import WebServer
from tests.tools_app.calls import call
from tools_app.builtins import fetch, fetch_url, network

STORY = "The otters of Łódź hold hands while they sleep, so that none of them drifts away. " * 5
PAGE = f"""<html><head><title>Otters</title><script>track()</script></head><body>
<nav><a href="/">Home</a></nav><article><h1>Sleep</h1><p>{STORY}</p>
<p>There is <a href="/more">more on otters</a> to read.</p></article></body></html>"""


@pytest.fixture
def web():
    with WebServer() as server:
        yield server


@pytest.fixture
def public(web, monkeypatch):
    monkeypatch.setattr(network, "is_public", lambda host: host == "127.0.0.1")
    return web


async def error(url):
    outcome = await call(fetch_url, url=url)
    assert outcome.status == "error"
    return outcome.text


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]", "me@127.0.0.1"])
@pytest.mark.parametrize("scheme", ["http://", "https://", ""])
async def test_loopback_is_refused_before_any_connection(web, scheme, host):
    assert "non-public addresses are refused" in await error(f"{scheme}{host}:{web.server_port}/")
    assert web.connections == 0


async def test_a_redirect_is_checked_too(web, monkeypatch):
    real = network.is_public
    monkeypatch.setattr(network, "is_public", lambda host: not web.requests or real(host))
    with WebServer() as inner:
        url = web.page("/", status=302, Location=inner.page("/", b"Private"))
        assert "non-public addresses are refused" in await error(url)
        assert (web.connections, inner.connections) == (1, 0)


async def test_a_page_comes_as_its_main_text(public):
    final = public.page("/otters", PAGE.encode("iso-8859-2"), "text/html; charset=iso-8859-2")
    outcome = await call(fetch_url, url=public.page("/old", status=301, Location="/otters"))

    assert fetch_url.tool.visits == "url"
    assert outcome.text.startswith(f"URL: {final}\n\nTitle: Otters\n")
    assert STORY.strip() in outcome.text and f"[more on otters]({public.url}/more)" in outcome.text
    assert "track()" not in outcome.text and "Home" not in outcome.text


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        (files.pdf("Annual report", None), "application/octet-stream", "[Page 1]\nAnnual report"),
        ('{"a": "<é>"}'.encode(), "application/json", '{"a": "<é>"}'),
        (b"<p>Closed today.</p>", "text/html", "Closed today."),
        (b'<html><body><div id="app"></div></body></html>', "text/html", "may need JavaScript"),
        (files.image(), "image/png", "That is an image"),
    ],
    ids=["pdf", "json", "fragment", "script", "image"],
)
async def test_other_content(public, body, kind, words):
    url = public.page("/", gzip.compress(body), kind, Content_Encoding="gzip")
    assert words in (await call(fetch_url, url=url)).text


async def test_no_proxy_or_password_comes_from_the_environment(public, monkeypatch, tmp_path):
    (netrc := tmp_path / "netrc").write_text("default login me password hunter22")
    monkeypatch.setenv("NETRC", str(netrc))
    with WebServer() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        assert "404 Not Found" in await error(public.url)
        assert proxy.connections == 0
    assert "Authorization" not in public.requests[0][2]


async def test_size_is_limited_as_declared_and_as_unpacked(public):
    assert "limit of 20 MB" in await error(public.page("/a", hangs=True, Content_Length=10**9))
    bomb = public.page("/b", gzip.compress(bytes(150_000_000), 1), Content_Encoding="gzip")
    tracemalloc.start()
    try:
        assert "limit of 20 MB" in await error(bomb)
        assert tracemalloc.get_traced_memory()[1] < 40_000_000
    finally:
        tracemalloc.stop()


async def test_redirects_and_time_are_limited(public, monkeypatch):
    assert "more than 5 times" in await error(public.page("/", status=302, Location="/"))
    assert len(public.requests) == 6
    monkeypatch.setattr(fetch, "MAX_SECONDS", 0.1)
    assert "did not arrive within" in await error(public.page("/slow", b"<p>", hangs=True))


async def test_only_http_is_spoken(public, tmp_path):
    (file := tmp_path / "a.txt").write_text("Private")
    for url in (file.as_uri(), public.url.replace("http", "ftp"), "http://", "http://[", ""):
        assert "not a valid http or https URL" in await error(url)
    assert "redirects to" in await error(public.page("/", status=302, Location=file.as_uri()))
