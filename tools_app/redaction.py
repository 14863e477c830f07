"""Keep this process's secrets out of what tools say."""

import re
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from django.conf import settings

_KEYS = ("OPENAI_API_KEY", "SECRET_KEY", "EMAIL_HOST_PASSWORD")
_ADDRESSES = (
    "AGENTSITE_EMAIL_URL",
    "AGENTSITE_WEATHER_URL",
    "DATABASE_URL",
    "OPENAI_BASE_URL",
    "REDIS_URL",
)


def redact(text: str, *, shortest: int = 4) -> str:
    """Replace each secret of at least `shortest` characters: as it is, in a URL or in a repr."""
    secrets = [secret for secret in _secrets() if len(secret) >= shortest]
    forms = {form for s in secrets for form in (s, quote(s, safe=""), repr(s)[1:-1])}
    # Longest first, because one secret may contain another.
    for form in sorted(forms, key=len, reverse=True):
        text = text.replace(form, "[secret]")
    return text


def _secrets() -> list[str]:
    addresses = [urlsplit(getattr(settings, name)) for name in _ADDRESSES]
    in_addresses = [address.password or "" for address in addresses]
    in_addresses += [
        value
        for address in addresses
        for name, value in parse_qsl(address.query)
        if re.search("key|token|secret|password", name, re.I)
    ]
    return [
        *(getattr(settings, name) or "" for name in _KEYS),
        *(str(database.get("PASSWORD", "")) for database in settings.DATABASES.values()),
        *in_addresses,
        *map(unquote, in_addresses),
    ]
