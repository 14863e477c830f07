"""Only prices. Conversations are not here, so that no admin page goes around the inspector."""

from django.contrib import admin

from chat.models import Price

admin.site.register(Price, list_display=["model", "input", "output", "context_window"])
