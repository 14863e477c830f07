"""Daphne's reloading server. Its app is not installed, as that would slow every command."""

from daphne.management.commands.runserver import Command

__all__ = ["Command"]
