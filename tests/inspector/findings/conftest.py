from tests.inspector.turn.runs import run  # noqa: F401
