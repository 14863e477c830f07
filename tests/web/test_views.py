import re

import pytest
from django.contrib.auth.models import User
from django.test import Client

from agentsite import first_admin
from chat.web import views
from tests.support.model import calls
from tests.support.people import run_worker
from tools_app import tool


@pytest.fixture
def addresses(alice, model, add_tool):
    """Every address that leads into one of Alice's conversations."""

    @add_tool
    @tool
    def pay() -> None:
        """Pay."""

    model.script(calls("pay"))
    turn = run_worker(alice.ask("My secret"))
    chat, call = turn.conversation.get_absolute_url(), turn.tool_calls.get()
    return [
        ("get", chat),
        ("get", f"{chat}before/{turn.pk}/"),
        ("get", f"/traces/{turn.pk}/"),
        ("get", f"/traces/{turn.pk}/steps/{call.step_id}/request"),
        ("post", f"{chat}send/"),
        ("post", f"/turns/{turn.pk}/continue/"),
        ("post", f"/calls/{call.pk}/approve/"),
        ("post", f"/calls/{call.pk}/deny/"),
        ("post", f"{chat}stop/"),
    ]


def statuses(client, addresses):
    return {getattr(client, verb)(url, {"message": "Hi"}).status_code for verb, url in addresses}


def test_only_the_owner_gets_at_a_conversation(addresses, alice, bob):
    assert statuses(Client(), addresses) == {302}
    assert statuses(bob, addresses) == {404}
    assert "secret" not in bob.text("/") + bob.text("/traces/") + bob.text("/conversations/")
    assert statuses(alice, addresses) == {200, 204, 409}


def test_a_signed_out_post_is_an_error_and_not_a_redirect(addresses, alice):
    alice.logout()

    assert statuses(alice, [each for each in addresses if each[0] == "post"]) == {401}


def test_posts_need_the_csrf_token(addresses, alice):
    forged = Client(enforce_csrf_checks=True)
    forged.force_login(alice.user)

    assert statuses(forged, [each for each in addresses if each[0] == "post"]) == {403}


@pytest.mark.parametrize("url", ["/", "/traces/", "/admin/", "/accounts/login/"])
def test_pages_have_a_strict_policy(root, url):
    policy = root.get(url).headers["Content-Security-Policy"]

    assert "default-src 'self'" in policy and "unsafe" not in policy


def test_a_long_conversation_loads_in_pages(alice, model, monkeypatch):
    monkeypatch.setattr(views, "TURNS_PER_PAGE", 2)
    turn = None
    for number in range(5):
        turn = run_worker(alice.ask(f"Question {number}", after=turn))
    pages, url = [], turn.conversation.get_absolute_url()

    while url:
        html = alice.text(url)
        pages.append(re.findall(r'class="question".*?Question (\d)', html))
        url = "".join(re.findall(r'hx-get="(/c/[^"]+)"', html))

    assert pages == [["3", "4"], ["1", "2"], ["0"]]


def test_without_a_provider_the_page_names_the_local_model(alice, settings):
    settings.OPENAI_BASE_URL = ""

    page = alice.text("/")

    assert "OPENAI_API_KEY" in page and re.search("SmolLM2|Qwen", page)


def test_the_first_admin_link_works_once_and_only_as_printed(db, client):
    link = first_admin.path_if_needed()
    form = {"username": "ada", "password1": "a long passphrase", "password2": "a long passphrase"}

    assert client.post(link[:-3] + "xx/", form).status_code == 404
    assert client.post(link, form).status_code == 302
    assert client.post(link, form | {"username": "eve"}).status_code == 404

    assert list(User.objects.values_list("username", "is_superuser")) == [("ada", True)]
    assert first_admin.path_if_needed() == ""
