"""What a tool's author needs. Importing this does not need Django to be set up."""

from tools_app.definition import OutcomeUnknown, ToolContext, ToolError, tool

__all__ = ["OutcomeUnknown", "ToolContext", "ToolError", "tool"]
