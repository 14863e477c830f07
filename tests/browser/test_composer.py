from playwright.sync_api import expect

from tests.support.model import calls, says
from tests.support.pages import assert_equal_to_reloaded, expect_status, say

OFFER_FILE = """(target, [kind, name]) => {
    const data = new DataTransfer();
    data.items.add(new File([`text of ${name}`], name));
    target.dispatchEvent(kind === "drop"
        ? new DragEvent(kind, {dataTransfer: data, bubbles: true, cancelable: true})
        : new ClipboardEvent(kind, {clipboardData: data, bubbles: true, cancelable: true}));
}"""


def test_files_come_by_button_drop_and_paste_and_a_bad_one_loses_nothing(
    site, model, browse, alice
):
    page = browse(alice, site.url)
    box = page.get_by_label("Message", exact=True)
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Attach files").click()
    chooser.value.set_files({"name": "bad.pdf", "mimeType": "", "buffer": b"%PDF-1.7 torn"})
    box.evaluate(OFFER_FILE, ["drop", "dropped.txt"])
    box.evaluate(OFFER_FILE, ["paste", "pasted.txt"])
    box.fill("Compare these")
    box.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("bad.pdf")
    expect(box).to_have_value("Compare these")

    page.get_by_role("button", name="Remove bad.pdf").click()
    box.press("Enter")

    expect_status(page, "completed")
    expect(page.locator(".files b")).to_have_text(["dropped.txt", "pasted.txt"])
    expect(page.locator("#chosen li")).to_have_count(0)
    assert b"text of dropped.txt" in model.bodies[0] and b"text of pasted.txt" in model.bodies[0]
    assert_equal_to_reloaded(page)


def test_a_tool_can_be_switched_off_for_one_conversation(site, model, browse, alice):
    model.respond = lambda r: (
        says("Done.") if r["messages"][2:] else calls("calculate", expression="1")
    )
    page = browse(alice, site.url)
    page.get_by_role("button", name="Tools").click()
    with page.expect_response("**/tools/calculate/"):
        page.get_by_role("checkbox", name="calculate").uncheck()
    page.keyboard.press("Escape")

    say(page, "One")

    expect(page.locator(".call.error")).to_contain_text("No tool named 'calculate'")
    page.reload()
    page.get_by_role("button", name="Tools").click()
    expect(page.get_by_role("checkbox", name="calculate")).not_to_be_checked()
    page.goto(site.url)
    say(page, "Two")
    expect(page.locator(".call.ok")).to_be_visible()
