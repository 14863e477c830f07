"""How to reach one server. Any part of it can hold a key, so it is stored encrypted as a whole."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PureWindowsPath
from urllib.parse import urlsplit

from tools_app.redaction import SECRET_NAME, hide, secrets_in

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_URL = re.compile(r"\w{1,20}://[^\s\[\]]+")


@dataclass(frozen=True, repr=False)
class Config:
    command: str = ""
    args: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = field(default_factory=dict)

    @property
    def label(self) -> str:
        """As much as may be shown: the host, or the program's name."""
        if self.url:
            address = urlsplit(self.url)
            return f"{address.scheme}://{address.netloc.rpartition('@')[2]}"
        return PureWindowsPath(self.command).name  # It splits at both kinds of slash.

    def redact_error(self, text: str) -> str:
        return hide(text, (value for value in self._values if len(value) >= 4))

    def redact_result(self, text: str) -> str:
        """A short value such as "production" is also a word, which a result must be free to use."""
        values = self._values.items()
        return hide(text, (v for v, named in values if len(v) >= 16 or (named and _is_odd(v))))

    @cached_property
    def _values(self) -> dict[str, bool]:
        """What is to be hidden, and whether it goes by the name of a secret."""
        settings = [*self.env.items(), *self.headers.items(), *self._secret_arguments()]
        # A server that works on a folder has to be able to name it.
        settings = [(name, value) for name, value in settings if not _is_path(value)]
        found = dict.fromkeys([self.url, *(value for _, value in settings)], False)
        for name, value in settings:
            if SECRET_NAME.search(name):  # The last word is the token in "Bearer token".
                found |= dict.fromkeys([value, *value.split()[-1:]], True)
        for text in (self.url, *self.args, *self.env.values()):
            for url in _URL.findall(text):
                found |= dict.fromkeys(secrets_in(url), True)
        for text in (self.url, *self.args):
            found |= dict.fromkeys(filter(_is_token, _words(text)), True)
        return found

    def _secret_arguments(self) -> Iterator[tuple[str, str]]:
        for before, argument in zip(["", *self.args], self.args, strict=False):
            if re.fullmatch(r"-[\w-]+", before) and SECRET_NAME.search(before):
                yield before, argument
            pair = re.fullmatch(r"([\w-]+)[=:]\s*(.+)", argument)
            if pair and SECRET_NAME.search(pair[1]):
                yield pair[1], pair[2]


def check_url(url: str) -> None:
    """Raise ValueError, which like every message here quotes no value."""
    try:
        address = urlsplit(url)
        valid = address.scheme in ("http", "https") and address.hostname and address.port != 0
    except ValueError:
        valid = False
    if not valid or not url.isprintable() or " " in url:
        raise ValueError("must be an address that starts with https:// or http://")


def check_headers(headers: dict[str, str]) -> None:
    for name, value in headers.items():
        if not _HEADER_NAME.fullmatch(name):
            raise ValueError("has a name that is not valid for a header")
        if not (value.isascii() and value.isprintable()):
            raise ValueError(f"has a value for {name} that is not plain ASCII on one line")


def _is_path(value: str) -> bool:
    return os.path.isabs(value) and os.path.exists(value)  # noqa: PTH110, PTH117 (never raise)


def _words(text: str) -> list[str]:
    return [] if _is_path(text) else re.split(r"[\s/?&=:@#]", text)


def _is_odd(value: str) -> bool:
    return len(value) >= 6 and not value.isalpha()


def _is_token(word: str) -> bool:
    return len(word) >= 20 and len(re.findall(r"\d", word)) >= 2
