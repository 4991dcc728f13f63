"""The page of `streamfold web`, in a real browser."""

import gzip
import json
import shutil

import pytest

from streamfold.cli.web.upload import MAX_BYTES
from support.cases import TESTS, capture
from support.commands import chat, ndjson, serving_the_page

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
pytestmark = pytest.mark.browser

FIGURES = (TESTS / "vectors/basics/chat-figures.ndjson").read_text()
MARKUP = "</pre><img src=x onerror=alert(1)><script>alert(2)</script>"


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        # Without a Chromium on the PATH, Playwright looks for its own.
        yield driver.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    """Every test also checks that the page logs no error, stores nothing and asks no other address."""
    with (
        serving_the_page() as server,
        browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context,
    ):
        page, addresses, errors = context.new_page(), [], []
        page.on("request", lambda request: addresses.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("dialog", lambda dialog: errors.append(dialog.message) or dialog.dismiss())
        page.on("console", lambda message: "413" in message.text or errors.append(message.text))
        page.goto(server.url)
        yield page
        assert (errors, [address for address in addresses if not address.startswith(server.url)]) == ([], [])
        assert context.storage_state() == {"cookies": [], "origins": []}


def paste(page, text):
    page.get_by_label("Stream").fill(text)
    return page.locator(".response")


def copied(page):
    expect(page.get_by_text("Copied").first).to_be_visible()
    return page.evaluate("navigator.clipboard.readText()")


def test_a_paste_shows_its_figures(page):
    response = paste(page, FIGURES)
    for figure in ("complete", "ollama-chat", "7 chunks", "10.4 tokens/s", "64.1 tokens/s", "Hello, nice to meet."):
        expect(response).to_contain_text(figure, use_inner_text=True)


def test_a_cut_stream_says_so_and_leads_to_the_line(page):
    lines = FIGURES.splitlines()[:4]
    response = paste(page, "\n".join(lines))
    expect(response.locator(".status")).to_have_text("truncated")
    expect(response).to_contain_text("the answer is cut off")
    expect(response).not_to_contain_text("Next message")
    page.get_by_role("button", name="line 4").click()
    selection = "area => area.value.slice(area.selectionStart, area.selectionEnd)"
    assert page.get_by_label("Stream").evaluate(selection) == lines[3]


def test_markup_stays_text(page):
    call = {"function": {"name": MARKUP, "arguments": {"a": MARKUP}}}
    message = {"role": "assistant", "content": MARKUP, "thinking": MARKUP, "tool_calls": [call]}
    responses = paste(page, ndjson({"model": MARKUP, "message": message, "done": True}, {"error": MARKUP}))
    for part in ("dl", ".text", ".thinking", ".tool_call h3", ".tool_call pre", ".message"):
        expect(responses.first.locator(part)).to_contain_text(MARKUP)
    expect(responses.last.locator(".problems")).to_contain_text(MARKUP)
    expect(responses.locator("img, script")).to_have_count(0)


def test_the_keyboard_is_enough_to_copy_the_next_message(page):
    page.keyboard.insert_text(FIGURES)
    button = page.get_by_role("button", name="Copy Next message")
    button.wait_for()
    for _ in range(10):
        if not button.evaluate("button => button === document.activeElement"):
            page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert json.loads(copied(page)) == {"role": "assistant", "content": "Hello, nice to meet."}


def test_text_is_copied_exactly(page):
    paste(page, ndjson({"model": "m", "response": "a\u202eb\n", "done": True}))
    expect(page.locator(".text pre")).to_have_text(r"a\u202eb")
    page.get_by_role("button", name="Copy Text").click()
    assert copied(page) == "a\u202eb\n"


def test_a_curl_command_is_copied(page):
    page.get_by_text("How to save a stream").click()
    page.get_by_role("button", name="Copy the command for Ollama").click()
    assert copied(page).startswith("curl -sSNi http://localhost:11434/api/chat")


def test_the_sample_and_clear(page):
    page.get_by_role("button", name="Try a sample").click()
    expect(page.locator(".status")).to_have_text(["truncated", "complete", "complete"])
    page.get_by_role("button", name="Clear").click()
    expect(page.locator(".response")).to_have_count(0)
    expect(page.get_by_text("Nothing to show yet")).to_be_visible()


def test_of_many_responses_the_first_failure_is_open(page):
    expect(paste(page, "".join(chat(number, cut=number == 6) for number in range(1, 10)))).to_have_count(9)
    expect(page.locator(".response[open] h2")).to_have_text("Response 6")


def test_a_compressed_file_is_dropped(page):
    data = list(gzip.compress(capture("ollama-v1chat-stop.sse")))
    holding = """data => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([Uint8Array.from(data)], "stream.gz"));
        return transfer;
    }"""
    page.dispatch_event("body", "drop", {"dataTransfer": page.evaluate_handle(holding, data)})
    expect(page.locator(".response")).to_contain_text("openai-chat")


def test_a_file_past_the_limit_is_refused(page, tmp_path):
    with (path := tmp_path / "large").open("wb") as file:
        file.truncate(20 * MAX_BYTES)
    page.locator("#file").set_input_files(path)
    expect(page.get_by_role("status")).to_contain_text("up to 16 MiB")


@pytest.mark.parametrize("width", [320, 1400])
def test_nothing_sticks_out_sideways(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.get_by_text("How to save a stream").click()
    expect(paste(page, ndjson({"model": "m" * 300, "response": "x" * 3000, "done": True}))).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") == width


def paste_from_clipboard(page, text):
    page.evaluate("text => navigator.clipboard.writeText(text)", text)
    page.get_by_label("Stream").press("ControlOrMeta+v")
    return page.locator(".response")


@pytest.mark.parametrize("line_end", ["\r\n", "\r", "\r\r\n"], ids=repr)
def test_a_paste_is_read_as_a_file_of_its_bytes(page, line_end):
    text = FIGURES.replace("\n", line_end)
    with page.expect_request("**/read") as sent:
        paste_from_clipboard(page, text)
    assert sent.value.post_data_buffer == text.encode()
    with page.expect_request("**/read") as sent:
        page.get_by_label("Stream").press("x")
    assert sent.value.post_data_buffer == f"{text}x".encode()


def test_a_failure_past_the_first_responses_is_listed(page):
    responses = paste(page, "".join(chat(number, cut=number == 250) for number in range(260)))
    expect(responses).to_have_count(201)
    expect(responses.last).to_contain_text("Response 251truncated")


def test_the_pages_own_curl_commands_harm_nothing_above_a_stream(page):
    streams = [FIGURES, chat(1), capture("ollama-v1messages-stop.sse").decode()]
    for command, stream in zip(page.locator("#help pre").all_text_contents(), streams, strict=True):
        for prompt in ("", "$ "):
            page.get_by_text("Clear").click()
            paste_from_clipboard(page, f"{prompt}{command}\n{stream}")
            expect(page.locator("#headline")).to_have_text("1 response: complete.")
