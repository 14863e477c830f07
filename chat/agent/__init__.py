"""The agent loop, free of Django. Start at decide.py, then read loop.py."""
