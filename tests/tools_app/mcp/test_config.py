import pytest

from tools_app.mcp.config import Config

LONG = "a1b2c3d4e5f6g7h8i9j0k"


@pytest.mark.parametrize(
    ("config", "secret"),
    [
        (Config(url=f"https://example.org/s/{LONG}/mcp"), LONG),
        (Config(url="https://example.org/mcp?api_key=ab%2Bc12"), "ab+c12"),
        (Config(url="https://me:hunter2@example.org/mcp"), "hunter2"),
        (Config(headers={"Authorization": "Bearer hunter2"}), "hunter2"),
        (Config(env={"ANYTHING": "sixteen letters!"}), "sixteen letters!"),
        (Config(args=["--api-key", "hunter2"]), "hunter2"),
        (Config(args=["--token=hunter2"]), "hunter2"),
        (Config(args=["--header", "Authorization: Bearer hunter2"]), "hunter2"),
        (Config(args=["postgresql://me:hunter2@db/app"]), "hunter2"),
        (Config(args=[LONG]), LONG),
    ],
)
def test_secrets_are_hidden_wherever_they_were_given(config, secret):
    assert config.redact_result(f"<{secret}>") == config.redact_error(f"<{secret}>") == "<[secret]>"
    assert secret not in f"{config.label} {config!r}"


def test_results_keep_ordinary_words_and_folders(tmp_path):
    env = {"NODE_ENV": "production", "PASSWORD": "postgres", "DATA": str(tmp_path)}
    config = Config(args=["--zone", "America/New_York", str(tmp_path)], env=env)
    text = f"production postgres America/New_York {tmp_path}"

    assert config.redact_result(text) == text
