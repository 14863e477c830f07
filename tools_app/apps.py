from django.apps import AppConfig
from django.conf import settings

from tools_app import registry


class ToolsConfig(AppConfig):
    name = "tools_app"
    verbose_name = "Tools"

    def ready(self) -> None:
        import tools_app.mcp.admin  # noqa: F401 (it registers itself and its models)

        registry.tools.update(registry.load([registry.BUILTINS, *settings.AGENTSITE_TOOLS]))
