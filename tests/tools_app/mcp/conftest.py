import pytest

from tests.tools_app.mcp.helpers import Demo
from tools_app.mcp import pool


@pytest.fixture
def connections(transactional_db):
    yield
    pool.shutdown()


@pytest.fixture
def demo(connections, tmp_path):
    yield (demo := Demo(tmp_path))
    demo.kill()
