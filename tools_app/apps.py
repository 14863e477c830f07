from django.apps import AppConfig
from django.conf import settings

from tools_app import registry


class ToolsConfig(AppConfig):
    name = "tools_app"
    verbose_name = "Tools"

    def ready(self) -> None:
        registry.tools.update(registry.load([registry.BUILTINS, *settings.AGENTSITE_TOOLS]))
