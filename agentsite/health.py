"""/healthz: 200 if a message sent now would be answered and shown, else 503."""

import asyncio

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import Error
from django.http import HttpRequest, JsonResponse

from chat.events import hub
from chat.events.bridge import layer_is_up
from chat.runtime import presence


@login_not_required
def healthz(request: HttpRequest) -> JsonResponse:
    try:
        workers, database = presence.living().filter(runs_turns=True).count(), True
    except Error:
        workers, database = 0, False
    layer = True
    if settings.REDIS_URL and hub.loop:
        layer = asyncio.run_coroutine_threadsafe(layer_is_up(), hub.loop).result()
    healthy = database and layer and workers > 0
    report = {"ok": healthy, "database": database, "layer": layer, "workers": workers}
    return JsonResponse(report, status=200 if healthy else 503)
