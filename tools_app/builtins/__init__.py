"""The tools that come with Agentsite. Models see them in this order."""

from tools_app.builtins.clock import get_current_time

__all__ = ["get_current_time"]
