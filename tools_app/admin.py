"""The tool list in /admin/: one click switches a tool or changes whether it asks."""

from typing import TYPE_CHECKING, Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.shortcuts import get_object_or_404, redirect
from django.template.response import TemplateResponse
from django.urls import URLPattern, path, reverse
from django.views.decorators.http import require_POST

from tools_app import policy, registry
from tools_app.models import ToolPolicy

if TYPE_CHECKING:
    ModelAdmin = admin.ModelAdmin[ToolPolicy]
else:
    ModelAdmin = admin.ModelAdmin

# A button names the state it wants, so a double click or a stale page cannot flip it back.
_CHANGES = {
    "enable": (policy.set_enabled, True, "Enabled."),
    "disable": (policy.set_enabled, False, "Disabled."),
    "ask": (policy.set_asks, True, "Set to ask first."),
    "automatic": (policy.set_asks, False, "Set to run automatically."),
}


@admin.register(ToolPolicy)
class ToolAdmin(ModelAdmin):
    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: ToolPolicy | None = None) -> bool:
        return False

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(require_POST(self.switch_view))
        switch = path("<int:pk>/switch/", view, name="tools_app_toolpolicy_switch")
        return [switch, *super().get_urls()]

    def changelist_view(
        self, request: HttpRequest, extra_context: dict[str, Any] | None = None
    ) -> HttpResponse:
        if not self.has_view_or_change_permission(request):
            raise PermissionDenied
        context = self.admin_site.each_context(request) | {
            "title": "Tools",
            "rows": [(row, policy.offer(registry.tools[row.name], row)) for row in _rows()],
            "can_change": self.has_change_permission(request),
        }
        return TemplateResponse(request, "admin/tools_app/toolpolicy/tools.html", context)

    def change_view(self, request: HttpRequest, object_id: str, *_: Any, **__: Any) -> HttpResponse:
        """Recent actions and the history page link here, but the list holds every control."""
        return _back_to(object_id)

    @transaction.atomic
    def switch_view(self, request: HttpRequest, pk: int) -> HttpResponse:
        if not self.has_change_permission(request):
            raise PermissionDenied
        row = get_object_or_404(ToolPolicy, pk=pk, name__in=list(registry.tools))
        if (change := request.POST.get("change", "")) not in _CHANGES:
            return HttpResponseBadRequest(f"change must be one of: {', '.join(_CHANGES)}.")
        write, value, message = _CHANGES[change]
        write(row.name, value)
        self.log_change(request, row, message)
        return _back_to(pk)


def _rows() -> list[ToolPolicy]:
    """The row of a tool that is not loaded stays, so that the tool comes back as it was left."""
    rows = ToolPolicy.objects.in_bulk(field_name="name")
    return [
        rows.get(name) or ToolPolicy.objects.get_or_create(name=name)[0] for name in registry.tools
    ]


def _back_to(pk: int | str) -> HttpResponse:
    return redirect(f"{reverse('admin:tools_app_toolpolicy_changelist')}#tool-{pk}")
