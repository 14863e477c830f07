import pytest
from django.contrib.auth.models import Permission
from django.test import Client
from django.urls import reverse
from pytest_django.asserts import assertContains, assertNotContains

from tools_app import policy, registry
from tools_app.models import ToolPolicy

LIST = "/admin/tools_app/toolpolicy/"
pytestmark = pytest.mark.django_db


def url(view, name="calculate"):
    row, _ = ToolPolicy.objects.get_or_create(name=name)
    return reverse(f"admin:tools_app_toolpolicy_{view}", args=[row.pk])


def test_the_list_shows_the_loaded_tools_as_text(admin_client, monkeypatch):
    ToolPolicy.objects.create(name="removed_tool")
    monkeypatch.setattr(registry.tools["calculate"], "description", "<b>Sums</b>")
    page = admin_client.get(LIST)
    for name in registry.tools:
        assertContains(page, f'aria-label="Disable {name}"')
    assertContains(page, "&lt;b&gt;Sums")
    assertContains(page, "<code>AGENTSITE_EMAIL_URL</code>")
    assertNotContains(page, "removed_tool")


def test_a_double_click_disables_and_is_recorded(admin_client):
    for _ in range(2):
        page = admin_client.post(url("switch"), {"change": "disable"}, follow=True)
    assertContains(page, 'aria-label="Enable calculate"')
    assert "calculate" not in policy.offered(None)
    assertContains(admin_client.get(url("history")), "Disabled.")

    admin_client.post(url("switch"), {"change": "enable"})
    assert "calculate" in policy.offered(None)


def test_one_click_sets_the_mode(admin_client):
    for change, asks in [("ask", True), ("automatic", False)]:
        admin_client.post(url("switch"), {"change": change})
        assert policy.offered(None)["calculate"].asks is asks


def test_switching_takes_the_change_permission(client, django_user_model):
    def switch():
        return client.post(url("switch"), {"change": "disable"})

    assert "/login/" in switch().url
    staff = django_user_model.objects.create_user("staff", is_staff=True)
    client.force_login(staff)
    assert client.get(LIST).status_code == 403
    staff.user_permissions.add(Permission.objects.get(codename="view_toolpolicy"))
    assert (client.get(LIST).status_code, switch().status_code) == (200, 403)
    assert "calculate" in policy.offered(None)
    staff.user_permissions.add(Permission.objects.get(codename="change_toolpolicy"))
    switch()
    assert "calculate" not in policy.offered(None)


def test_other_requests_change_nothing(admin_client, admin_user):
    without_token = Client(enforce_csrf_checks=True)
    without_token.force_login(admin_user)
    disable = {"change": "disable"}
    assert without_token.post(url("switch"), disable).status_code == 403
    assert admin_client.get(url("switch"), disable).status_code == 405
    assert admin_client.post(url("switch"), {"change": "explode"}).status_code == 400
    assert admin_client.post(url("switch", "removed_tool"), disable).status_code == 404
    assert admin_client.post(url("delete"), {"post": "yes"}).status_code == 403
    assert admin_client.get(f"{LIST}add/").status_code == 403
    assert admin_client.post(url("change"), {"name": "calculate"}).url.startswith(f"{LIST}#")
    assert "calculate" in policy.offered(None)
