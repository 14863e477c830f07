"""Break real processes while people chat in Chromium, and check that nothing was lost.

The seed fixes the faults and their order. What each one hits depends on timing.
"""

import argparse
import asyncio
import os
import shutil
import signal
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from random import Random

from playwright.async_api import async_playwright

from tests.chaos import script
from tests.chaos.balancer import Balancer
from tests.chaos.faults import Faults
from tests.chaos.person import Diary, Person
from tests.chaos.verdict import judge
from tests.cluster.deployment import Deployment
from tests.support.model import ModelServer
from tests.support.services import Postgres, Redis, missing_servers


def find_chromium():
    names = (os.environ.get("TEST_CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


def missing(sqlite):
    return ("" if sqlite else missing_servers()) or (not find_chromium() and "Chromium is missing.")


def deploy(stack, folder, sqlite):
    model = stack.enter_context(ModelServer())
    model.respond = script.respond
    if sqlite:
        site = stack.enter_context(Deployment(folder, model))
        return site, *[[site.start("serve")]] * 2
    postgres, redis = Postgres(folder), Redis(folder)
    stack.callback(postgres.remove)
    stack.callback(redis.kill)
    site = stack.enter_context(Deployment(folder, model, postgres.start(), redis.start()))
    webs = [site.start("serve", "--no-worker", wait=False) for _ in range(2)]
    workers = [site.start("runworker", wait=False) for _ in range(2)]
    for process in site.processes:
        process.wait_until_ready()
    return site, webs, workers


async def storm(site, webs, workers, options):
    def seeded(name):
        return Random(f"{options.seed} {name}")

    def finished():
        return striking.done() and len(diary.asked) >= options.turns

    def drop_sockets():
        loop.call_soon_threadsafe(balancer.drop_all)

    async def strike():
        for number, fault in enumerate(faults.plan(options.faults), 1):
            while len(diary.asked) < (number - 0.5) * options.turns / options.faults:
                await asyncio.sleep(0.1)  # Spread over the run, so that each finds new turns.
            await asyncio.to_thread(faults.strike, fault)
            print(f"{number}: {fault}, at {len(diary.asked)} turns", file=sys.stderr, flush=True)

    async def visit(key, rng):
        context = await browser.new_context()
        await context.add_cookies(
            [{"name": "agentsite_session", "value": key, "url": balancer.url}]
        )
        page = await context.new_page()
        await Person(page, balancer.url, diary, faults, rng, options.patience).chat_until(finished)

    loop, diary = asyncio.get_running_loop(), Diary()
    keys = [person.session.session_key for person in site.sign_in(options.people)]
    balancer = Balancer([web.port for web in webs], seeded("balancer"))
    faults = Faults(site, webs, workers, drop_sockets, seeded("faults"))
    await balancer.start()
    async with async_playwright() as playwright, asyncio.TaskGroup() as tasks:
        browser = await playwright.chromium.launch(executable_path=find_chromium())
        striking = tasks.create_task(strike())
        for number, key in enumerate(keys):
            tasks.create_task(visit(key, seeded(number)))
    figures, offences = judge(site, diary)
    figures |= {"faults": faults.done.total(), "faults by kind": dict(sorted(faults.done.items()))}
    return figures | {"lost replies": balancer.lost_replies}, offences


def parse(arguments):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--turns", type=int, default=500, help="at least; more while faults remain")
    parser.add_argument("--faults", type=int, default=50)
    parser.add_argument("--people", type=int, default=10)
    parser.add_argument("--patience", type=float, default=60, help="calm seconds until stuck")
    parser.add_argument("--sqlite", action="store_true", help="one `serve` on SQLite")
    options = parser.parse_args(arguments)
    if reason := missing(options.sqlite):
        parser.error(reason)
    return options


def run(arguments=None):
    options, began = parse(arguments), time.monotonic()
    folder = Path(tempfile.mkdtemp(prefix="agentsite-chaos-"))
    print(f"Logs are in {folder}, which stays if a check fails.", file=sys.stderr)
    with ExitStack() as stack:
        figures, offences = asyncio.run(storm(*deploy(stack, folder, options.sqlite), options))
    for name, value in (figures | {"seconds": round(time.monotonic() - began)}).items():
        print(f"{name}: {value}")
    for name, found in offences.items():
        print(f"{'FAILED' if found else 'ok'}: {len(found)} {name}")
        for offence in found[:3]:
            print(f"    {offence}")
    if passed := not any(offences.values()):
        shutil.rmtree(folder)
    return passed


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.exit(0 if run() else 1)
