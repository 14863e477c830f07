import asyncio
import sys


def choose() -> None:
    """Call it before Daphne is imported, which makes its loop at once."""
    if sys.platform == "win32":
        # Twisted cannot run on the default loop there.
        asyncio.set_event_loop_policy(asyncio.WindowsSelectorEventLoopPolicy())
    else:
        import uvloop

        asyncio.set_event_loop_policy(uvloop.EventLoopPolicy())
