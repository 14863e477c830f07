"""Tools from MCP servers. The SDK is slow to import, so it waits for the first connection."""
