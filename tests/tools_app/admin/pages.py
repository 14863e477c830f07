import json

from django.contrib.auth.models import Permission, User
from django.test import Client
from django.urls import reverse

from tools_app.mcp import listing
from tools_app.mcp.config import Config
from tools_app.mcp.models import McpServer
from tools_app.models import Event, ToolPolicy

LIST = "/admin/tools_app/toolpolicy/"


def url(view, name="calculate"):
    row, _ = ToolPolicy.objects.get_or_create(name=name)
    return reverse(f"admin:tools_app_toolpolicy_{view}", args=[row.pk])


def staff(*permissions):
    user = User.objects.create_user("-".join(["staff", *permissions]), is_staff=True)
    user.user_permissions.set(Permission.objects.filter(codename__in=permissions))
    client = Client()
    client.force_login(user)
    return client


def history(name="calculate"):
    return list(
        Event.objects.filter(tool=name).order_by("pk").values_list("by", "what", "old", "new")
    )


def server_lists(server="jobs", /, **descriptions):
    """As if this server had just listed these tools. Nothing connects to it."""
    if not (row := McpServer.objects.filter(name=server).first()):
        row = McpServer(name=server)
        row.seal(Config(command="never-started"))
        row.save()
    parameters = {"type": "object", "properties": {"id": {"type": "string"}}}
    definitions = {
        name: json.dumps({"description": text, "parameters": parameters})
        for name, text in descriptions.items()
    }
    listing.record(row, definitions)
