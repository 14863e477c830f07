"""The tests of a module share their servers, and leave them running."""

import pytest

from tests.cluster.deployment import Deployment
from tests.support.model import ModelServer
from tests.support.services import Postgres, Redis, missing_servers


@pytest.fixture(scope="package")
def services(tmp_path_factory):
    if reason := missing_servers():
        pytest.skip(reason)
    folder = tmp_path_factory.mktemp("services")
    postgres, redis = Postgres(folder), Redis(folder)
    try:
        yield postgres.start(), redis.start()
    finally:
        redis.kill()
        postgres.remove()


@pytest.fixture(scope="module")
def cluster(services, tmp_path_factory):
    """One `serve --no-worker` and two workers."""
    folder = tmp_path_factory.mktemp("cluster")
    with ModelServer() as model, Deployment(folder, model, *services) as site:
        site.web = site.start("serve", "--no-worker", wait=False)
        site.workers = [site.start("runworker", wait=False) for _ in range(2)]
        [site.person] = site.sign_in(1)
        for process in site.processes:
            process.wait_until_ready()
        yield site
    assert (model.faults, site.tracebacks()) == ([], [])


@pytest.fixture
def alone(tmp_path):
    """A site on SQLite, not yet started."""
    with ModelServer() as model, Deployment(tmp_path, model) as site:
        yield site
    assert (model.faults, site.tracebacks()) == ([], [])
