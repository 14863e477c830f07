import pytest

from agentsite import environment
from tests.support.mail import MailServer
from tests.tools_app.calls import call
from tools_app.builtins import send_email
from tools_app.execution import Outcome

LETTER = {"to": "bob@example.org", "subject": "Grüße", "body": "Hi\n.\nBcc: eve@example.org"}


@pytest.fixture(autouse=True)
def server(settings):
    with MailServer() as server:
        for name, value in environment.mail(server.url).items():
            setattr(settings, name, value)
        settings.DEFAULT_FROM_EMAIL = "Agent <agent@example.org>"
        yield server


async def test_it_sends_exactly_the_letter(server):
    assert await call(send_email, **LETTER) == Outcome("ok", "Sent to bob@example.org.")
    [message] = server.messages
    assert server.recipients == [["bob@example.org"]]
    assert (message["From"], message["Subject"]) == ("Agent <agent@example.org>", "Grüße")
    assert message.get_content().splitlines() == LETTER["body"].splitlines()


async def test_the_message_id_follows_the_idempotency_key(server):
    for key in ("a", "a", "b"):
        await call(send_email, key, **LETTER)
    first, again, other = (message["Message-ID"] for message in server.messages)
    assert first == again != other


@pytest.mark.parametrize(
    "change",
    [
        {"to": "bob@example.org\r\nBcc: eve@example.org"},
        {"to": "bob@example.org, eve@example.org"},
        {"to": "=?utf-8?q?eve?=@example.org"},
        {"to": "bob"},
        {"subject": "Hi\nBcc: eve@example.org"},
        {"subject": "Hi\u2028Bcc: eve@example.org"},
        {"subject": "=?utf-8?q?Hi=0ABcc:_eve@example.org?="},
    ],
)
async def test_extra_headers_and_recipients_are_refused(server, change):
    outcome = await call(send_email, **LETTER | change)
    assert outcome.text.startswith("Invalid arguments")
    assert server.messages == []


@pytest.mark.parametrize(
    ("fault", "status", "accepted"),
    [
        ("refuse recipient", "error", 0),
        ("refuse message", "error", 0),
        ("drop after accepting", "unknown", 1),
        ("fail at quit", "ok", 1),
    ],
)
async def test_the_outcome_is_true_to_what_the_server_did(server, fault, status, accepted):
    server.fault = fault
    outcome = await call(send_email, **LETTER)
    assert (outcome.status, len(server.messages)) == (status, accepted)


async def test_a_server_without_the_wanted_tls_is_sent_nothing(server, settings):
    settings.EMAIL_USE_TLS = True
    outcome = await call(send_email, **LETTER)
    assert (outcome.status, server.messages) == ("error", [])
    assert outcome.text.startswith("Not sent")
