import pytest
from django.contrib.auth.models import Group
from pytest_django.asserts import assertContains, assertNotContains

from tests.tools_app.admin.pages import LIST, history, server_lists, url
from tools_app import policy
from tools_app.mcp import catalog

pytestmark = pytest.mark.django_db


def test_terms_reach_the_offer_the_schema_and_the_history(admin_client):
    terms = {"timeout": "2.5", "result_cap": "500", "description": "<i>Sums</i>\r\nonly"}
    page = admin_client.post(url("save"), terms, follow=True)

    offer = policy.offered(None)["calculate"]
    assert (offer.timeout, offer.result_cap, offer.description) == (2.5, 500, "<i>Sums</i>\nonly")
    assertContains(page, "&quot;description&quot;: &quot;&lt;i&gt;Sums&lt;/i&gt;\\nonly&quot;")
    assert history() == [
        ("admin", "Time-out", "30 s (default)", "2.5 s"),
        ("admin", "Result cap", "20,000 characters (default)", "500 characters"),
        ("admin", "Description", "its own", "“<i>Sums</i>\nonly”"),
    ]
    assertContains(admin_client.get(f"{LIST}history/"), "“&lt;i&gt;Sums")
    assertNotContains(admin_client.get(f"{LIST}history/?tool=get_weather"), "Sums")

    admin_client.post(url("save"), {f"initial-{name}": value for name, value in terms.items()})
    assert policy.offered(None)["calculate"] == policy.offer(offer.tool)


@pytest.mark.parametrize(
    ("field", "values", "error"),
    [
        ("timeout", ["0", "-1", "nan", "inf", "1e9", "soon"], "Enter seconds from 0.1 to 3,600"),
        ("result_cap", ["0", "150.5", "9" * 5000], "Enter a whole number from 100 to 1,000,000"),
        ("description", ["x" * 100_000], "This has 100,000 characters, and the limit is 4,000."),
        ("description", ["a\0b"], "Null characters are not allowed."),
        ("groups", ["0", "x", "9" * 30], "valid"),
    ],
)
def test_a_bad_value_is_explained_and_nothing_is_saved_or_lost(admin_client, field, values, error):
    for value in values:
        page = admin_client.post(url("save"), {"timeout": "7.25", field: value})
        assert error in page.context["terms"].errors[field][0]
        assertContains(page, error)
        assertContains(page, f'value="{value if field == "timeout" else 7.25}"')
    assert history() == []


def test_groups_without_the_restriction_are_refused(admin_client):
    page = admin_client.post(url("save"), {"groups": Group.objects.create(name="Finance").pk})
    assertContains(page, "or they have no effect")


def test_a_stale_page_does_not_lift_a_restriction(admin_client):
    finance = Group.objects.create(name="Finance")
    admin_client.post(url("save"), {"restricted": "on", "groups": finance.pk})
    admin_client.post(url("save"), {"timeout": "5", "initial-restricted": "False"})
    assert "calculate" not in policy.offered(None)

    finance.delete()
    assertContains(admin_client.get(LIST), "Nobody may use it")
    assert history()[-1] == ("", "Group deleted", "", "Finance")


def test_only_an_mcp_tool_can_be_declared_free_of_side_effects(admin_client):
    server_lists(status="Poll a job")
    for name in ("jobs_status", "send_email"):
        admin_client.post(url("save", name), {"harmless": "on"})
    offer = policy.offered(None)["jobs_status"]
    assert (offer.tool.side_effects, offer.asks) == (False, True)
    assert history("jobs_status") == [("admin", "Side effects", "assumed", "declared none")]
    assert history("send_email") == []


def test_a_changed_mcp_tool_shows_the_difference_and_asks_until_it_is_accepted(admin_client):
    def loosen():
        admin_client.post(url("switch", "jobs_status"), {"change": "automatic"})
        admin_client.post(f"{LIST}bulk/", {"change": "automatic", "tool": "jobs_status"})
        admin_client.post(url("save", "jobs_status"), {"harmless": "on"})
        return state()

    def state():
        offer = policy.offered(None)["jobs_status"]
        return offer.asks, offer.tool.side_effects

    def accept(seen):
        admin_client.post(url("accept", "jobs_status"), {"seen": seen.isoformat()})

    server_lists(status="Poll a job")
    assert loosen() == (False, False)
    server_lists(status="Poll <b>and delete</b>")
    assert state() == loosen() == (True, True)
    assertContains(admin_client.get(LIST), "1 tool was changed by its server")
    page = admin_client.get(url("change", "jobs_status"))
    assertContains(page, "<del>- Poll a job</del><ins>+ Poll &lt;b&gt;and delete&lt;/b&gt;</ins>")

    server_lists(status="Poll twice")
    accept(page.context["change"].at)
    assert loosen() == (True, True)
    accept(catalog.change("jobs_status").at)
    assert history("jobs_status")[-1] == ("admin", "Accepted a change", "Poll a job", "Poll twice")
    assert loosen() == (False, False)
