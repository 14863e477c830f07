from importlib import import_module

from django.apps import AppConfig


class ChatConfig(AppConfig):
    name = "chat"

    def ready(self) -> None:
        import_module("chat.inspector.digest")  # It listens for deletions.
        import_module("chat.inspector.tool_statistics")  # It fills the tool page's hook.
