"""Secrets that are kept in the database, under a key that is not."""

import base64

from django.conf import settings
from django.utils.crypto import salted_hmac


class KeyChanged(Exception):
    def __init__(self) -> None:
        super().__init__(
            "The stored secrets cannot be read, because the secret key has changed since they "
            "were saved. Put the earlier AGENTSITE_SECRET_KEY back, or enter them again."
        )


def encrypt(text: str) -> str:
    from cryptography.fernet import Fernet

    return Fernet(_key()).encrypt(text.encode()).decode()


def decrypt(token: str) -> str:
    from cryptography.fernet import Fernet, InvalidToken

    try:
        return Fernet(_key()).decrypt(token).decode()
    except InvalidToken:
        raise KeyChanged from None


def _key() -> bytes:
    # Derived, so that it differs from the keys that sign sessions and forms.
    derived = salted_hmac("agentsite.encryption", "", settings.SECRET_KEY, algorithm="sha256")
    return base64.urlsafe_b64encode(derived.digest())
