"""Which processes share this database, and whether they can work together."""

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils.crypto import salted_hmac

from chat.models import Process
from chat.runtime.leases import expiry

BEAT_SECONDS = 4
ALIVE_SECONDS = 12


def living() -> QuerySet[Process]:
    return Process.objects.filter(alive_until__gt=Now())


def join(name: str, runs_turns: bool) -> None:
    Process.objects.filter(alive_until__lt=Now()).delete()
    beat(name, runs_turns)  # First, so that two that start together see each other.
    if living().exclude(key_fingerprint=_fingerprint()).exists():
        leave(name)
        raise ImproperlyConfigured(
            "This process has another secret key than those already using the database. Give all "
            "of them the same AGENTSITE_SECRET_KEY. To change the key, stop them all first."
        )


def beat(name: str, runs_turns: bool) -> None:
    Process(name, runs_turns, _fingerprint(), expiry(ALIVE_SECONDS)).save()


def leave(name: str) -> None:
    Process.objects.filter(name=name).delete()


def _fingerprint() -> str:
    return salted_hmac("process", "", settings.SECRET_KEY, algorithm="sha256").hexdigest()
