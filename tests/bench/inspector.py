"""Time the inspector's pages through a real server, on a database of many varied turns.

    python -m tests.bench.inspector sqlite FOLDER
    python -m tests.bench.inspector postgres FOLDER

The first run builds the database in FOLDER, and later runs reuse it. It exits with 1 if a page
misses its target.
"""

import argparse
import http.client
import math
import os
import random
import shutil
import signal
import sys
import time
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlencode

import django

from tests.support.processes import Site, bare_environment

ANSWER_MS, ON_SCREEN_MS = 200, 500
USERS = 200
READER, ORDINARY = "reader", "user1"  # The second has a sixth of all turns.
NOWHERE = "http://127.0.0.1:9"
PAINTED = """() => new Promise((done) => requestAnimationFrame(() => setTimeout(() =>
    done(performance.now()))))"""


@contextmanager
def kept_postgres(folder):
    from tests.support.services import Postgres

    server, kept = Postgres(folder), folder / "cluster"
    if kept.exists():
        shutil.rmtree(server.data)
    else:
        Path(server.data).rename(kept)  # So FOLDER must be on the disk of the temporary folder.
    server.command[server.command.index(server.data)] = kept
    try:
        yield server.start().url
    finally:
        server.signal(signal.SIGINT)
        server.child.wait()


def build(count):
    """A year of growing use: two fifths of the turns are from the last 30 days."""
    from django.contrib.auth.models import User
    from django.db import connection

    from chat.inspector import digest
    from chat.models import Turn
    from tests.support.history import History

    User.objects.get_or_create(username=READER, is_superuser=True)
    owners = [User.objects.get_or_create(username=f"user{n + 1}")[0].pk for n in range(USERS)]
    weights = [1 / (n + 1) for n in range(USERS)]
    made, now, cpu = Turn.objects.count(), datetime.now(UTC), 0
    history, began_with = History(seed=made), made
    while made < count:
        goal = min(made + 1000, count)
        while made < goal:
            [owner] = history.random.choices(owners, weights)
            at = now - timedelta(days=365 * (1 - made / count) ** 2.7, minutes=5)
            length = history.random.choice([1, 1, 1, 2, 2, 3, 6])
            made += history.conversation(owner, at, min(length, goal - made))
        history.save()
        started = time.process_time()
        digest.digest_pending()
        cpu += time.process_time() - started
        each = cpu * 1000 / (made - began_with)
        print(f"{made:,} turns, digested in {each:.2f} ms of CPU each", file=sys.stderr)
    if connection.vendor == "postgresql" and made > began_with:
        with connection.cursor() as cursor:
            cursor.execute("VACUUM ANALYZE")  # As autovacuum would, had they taken a year.


def list_queries():
    """Each filter with a common and a rare value, and pairs that share few turns."""
    from tests.support.history import WORDS

    def ago(days):
        return f"{datetime.now(UTC) - timedelta(days=days):%Y-%m-%d}"

    values = {
        "since": [ago(7), ago(-2)],
        "until": [ago(7), ago(360)],
        "user": [ORDINARY, f"user{USERS}"],
        "status": ["completed", "refused", "any_failure"],
        "model": ["gpt-5-mini", "o3-pro", "absent"],
        "tool": ["calculator", "convert_units", "*"],
        "failed_tool": ["fetch_page", "convert_units"],
        "denied_tool": ["send_email", "calculator"],
        "finding": ["any", "none", "guard", "near_window"],
        "price": ["unknown"],
        "kind": ["chat", "fork"],
        "min_steps": [2, 30], "max_steps": [2, 0],
        "min_calls": [1, 30], "max_calls": [1],
        "min_tokens": [1000, 300_000], "max_tokens": [5000, 10],
        "min_cost": [0.001, 1], "max_cost": [0.01, 0],
        "min_seconds": [2, 90], "max_seconds": [5, 0.1],
        "before": [100],
    }  # fmt: skip
    searches = ["the", "the of and", "forecast", WORDS[3000], WORDS[-1], "absent", "天気"]
    pairs = [
        {"q": "the", "model": "o3-pro"},
        {"q": "the", "until": ago(360)},
        {"q": "the", "min_tokens": 300_000},
        {"q": "weather", "failed_tool": "fetch_page", "status": "failed"},
        {"finding": "none", "min_steps": 30},
    ]
    return {
        "list": [{}],
        "filter": [{name: value} for name, each in values.items() for value in each],
        "search": [{"q": text} for text in searches],
        "combined": pairs,
    }


def cases(username, repeats):
    """(group, name, addresses)"""
    from chat.inspector.overview.periods import RANGES
    from chat.models import Turn

    for group, queries in list_queries().items():
        for query in queries:
            yield group, urlencode(query), [f"/traces/?{urlencode(query)}"] * repeats
    turns = Turn.objects.filter(**{} if username == READER else {"owner__username": username})
    ids = list(turns.order_by("pk").values_list("pk", flat=True))
    yield "trace", "any", [f"/traces/{pk}/" for pk in random.Random(0).choices(ids, k=repeats)]
    longest = turns.order_by("-step_count", "pk").first()
    yield "trace", f"{longest.step_count} steps", [longest.get_absolute_url()] * repeats
    for query in [*(f"range={name}" for name in RANGES), "by=user", "by=tool"]:
        yield "usage", query, [f"/traces/usage/?{query}"] * repeats


def session(username):
    from django.contrib.auth.models import User
    from django.test import Client

    client = Client()
    client.force_login(User.objects.get(username=username))
    return client.session.session_key


def answer_times(site, key, addresses):
    link = http.client.HTTPConnection("127.0.0.1", site.port)
    for address in addresses:
        started = time.perf_counter()
        link.request("GET", address, headers={"Cookie": f"agentsite_session={key}"})
        response = link.getresponse()
        response.read()
        assert response.status == 200, (address, response.status)
        yield (time.perf_counter() - started) * 1000
    link.close()


def screen_times(site, key, addresses):
    """From the start of navigation to the first frame after the page has loaded."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        path = shutil.which(os.environ.get("TEST_CHROMIUM", "chromium"))
        page = playwright.chromium.launch(executable_path=path).new_page()
        page.context.add_cookies([{"name": "agentsite_session", "value": key, "url": site.url}])
        for address in addresses:
            assert page.goto(site.url + address).url == site.url + address
            yield page.evaluate(PAINTED)


def measure(site, repeats):
    """Print a line for each case, and return how many missed their target."""
    missed = 0
    for username in (READER, ORDINARY):
        key, every = session(username), list(cases(username, repeats))
        runs = [(*case, answer_times, ANSWER_MS) for case in every]
        runs += [
            (f"{group} on screen", name, addresses, screen_times, ON_SCREEN_MS)
            for group, name, addresses in every
            if group in ("list", "trace")
        ]
        for group, name, addresses, timer, target in runs:
            times = sorted(list(timer(site, key, addresses[:1] + addresses))[1:])  # One warms up.
            p50, p95 = (times[math.ceil(len(times) * share) - 1] for share in (0.5, 0.95))
            missed += p95 > target
            line = f"{username:7}{group:16}{name:52} p50 {p50:4.0f} ms  p95 {p95:4.0f} ms"
            print(line + "  MISSED" * (p95 > target), flush=True)
    return missed


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("database", choices=["sqlite", "postgres"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--turns", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=20, help="0 only builds the database")
    options = parser.parse_args()
    folder = options.folder.resolve() / options.database
    folder.mkdir(parents=True, exist_ok=True)
    env = {"AGENTSITE_DATA_DIR": str(folder / "data"), "AGENTSITE_MODEL": "unused"}
    env |= {"OPENAI_BASE_URL": NOWHERE, "AGENTSITE_WEATHER_URL": NOWHERE}
    with ExitStack() as stack:
        if options.database == "postgres":
            env["AGENTSITE_DATABASE_URL"] = stack.enter_context(kept_postgres(folder))
        kept = bare_environment() | {k: v for k, v in os.environ.items() if k.startswith("TEST_")}
        os.environ.clear()
        os.environ.update(kept | env, DJANGO_SETTINGS_MODULE="agentsite.settings")
        django.setup()
        from agentsite import setup

        setup.migrate()
        build(options.turns)
        if not options.repeats:
            return False
        site = Site(env, folder / "serve.log")
        stack.callback(site.kill)
        return measure(site.start(), options.repeats) > 0


if __name__ == "__main__":
    sys.exit(main())
