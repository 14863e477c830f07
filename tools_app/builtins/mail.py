"""Send an email, and be truthful about whether it went."""

import contextlib
import hashlib
import smtplib
from email.utils import parseaddr
from typing import Annotated

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.mail import EmailMessage, get_connection
from django.core.validators import validate_email
from django.utils.encoding import punycode
from pydantic import AfterValidator, Field

from tools_app import OutcomeUnknown, ToolContext, ToolError, tool


def _missing() -> list[str]:
    values = {
        "AGENTSITE_EMAIL_URL": settings.AGENTSITE_EMAIL_URL,
        "AGENTSITE_EMAIL_FROM": settings.DEFAULT_FROM_EMAIL,
    }
    return [name for name, value in values.items() if not value]


def _one_line(text: str) -> str:
    # A line break would start a header of the model's choosing. Mail software splits at
    # more than CR and LF, and decodes "=?...?=" into text that the approver never saw.
    if "".join(text.splitlines()) != text or "\0" in text:
        raise ValueError("must be a single line")
    if "=?" in text and "?=" in text:
        raise ValueError("must be plain text, not MIME-encoded")
    return text.strip()


def _address(text: str) -> str:
    address = _one_line(text)
    try:
        validate_email(address)
    except ValidationError:
        raise ValueError("must be one address, such as ada@example.org") from None
    # One spelling for one mailbox, so that a repeated send is recognised.
    mailbox, _, domain = address.rpartition("@")
    return f"{mailbox}@{domain.lower()}"


@tool(timeout=60, missing=_missing)
def send_email(
    to: Annotated[str, "One email address", AfterValidator(_address)],
    subject: Annotated[str, Field(max_length=500), AfterValidator(_one_line)],
    body: Annotated[str, "Plain text"],
    context: ToolContext,
) -> str:
    """Send an email."""
    connection = get_connection()
    headers = {"Message-ID": _message_id(context.idempotency_key)}
    message = EmailMessage(subject, body, to=[to], headers=headers, connection=connection)
    try:
        # Opened apart from sending, because a failure up to here has certainly sent nothing.
        try:
            connection.open()
        except OSError as error:
            raise ToolError(f"Not sent: could not connect to the mail server: {error}") from None
        _send(message)
    finally:
        with contextlib.suppress(OSError):  # A failed goodbye does not unsend anything.
            connection.close()
    return f"Sent to {to}."


def _send(message: EmailMessage) -> None:
    try:
        message.send()
    except OSError as error:
        refusal = isinstance(error, smtplib.SMTPResponseException) and error.smtp_code >= 400
        if refusal or isinstance(error, smtplib.SMTPRecipientsRefused):
            raise ToolError(f"Not sent: the mail server refused it: {error}") from None
        raise OutcomeUnknown(
            f"The mail server gave no clear answer, so the email may have been sent: {error}"
        ) from None


def _message_id(idempotency_key: str) -> str:
    domain = parseaddr(settings.DEFAULT_FROM_EMAIL)[1].rpartition("@")[2]
    return f"<{hashlib.sha256(idempotency_key.encode()).hexdigest()[:32]}@{punycode(domain)}>"
