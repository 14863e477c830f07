"""Background jobs that outlive whatever goes wrong in one round."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from django.db import Error

logger = logging.getLogger(__name__)


async def every(seconds: float, job: Callable[[], Awaitable[None]]) -> None:
    while True:
        await logging_failures(job)
        await asyncio.sleep(seconds)


async def logging_failures(job: Callable[[], Awaitable[None]]) -> None:
    try:
        await job()
    except Error as error:
        logger.warning("The database is out of reach: %s", " ".join(str(error).split()))
    except Exception:
        logger.exception("A background job failed.")
