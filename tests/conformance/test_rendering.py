"""report.html in Chromium, and the comment in GitHub's own Markdown parser."""

import json
import re
import shutil

import cmarkgfm
import pytest
from conftest import ROOT
from playwright.sync_api import expect, sync_playwright

HOSTILE = "</script><img src=x onerror=\"document.title='pwned'\"> `` | @all <!--"


def stored(project, hosts, task="Configure"):
    """Renders a report in which the last host failed and every second one changed."""
    report = json.loads((ROOT / "tests/fixtures/v1/report.json").read_text())
    names = [f"web{n:04}" for n in range(hosts)]
    status = lambda n: "failed" if n == hosts - 1 else ("changed", "ok")[n % 2]  # noqa: E731
    results = "".join(status(n)[0] for n in range(hosts))
    tasks = [{"task": f"Step {n}", "start": n, "seconds": n / 10, "results": "o" * hosts} for n in range(50)]
    report["playbooks"][0].update(
        hosts=[{"name": name, "status": status(n)} for n, name in enumerate(names)],
        tasks=[{"task": task, "results": results}, *tasks],
        changes=[{"task": task, "path": task, "diff": f"-old\n+{task}", "hosts": names[:-1:2]}],
        failures=[{"task": task, "status": "failed", "message": f"disk full {task}", "hosts": names[-1:]}],
        not_previewed=[],
        seconds=55,
    )
    report["run"]["job_url"] = "javascript:alert(1)"
    project.write("stored.json", json.dumps(report))
    project.playgate("report", "stored.json", code=1)
    return project.dir / "playgate-out"


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        faults = []
        page.on("pageerror", faults.append)
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda request: request.url.endswith("report.html") or faults.append(request.url))
        yield page
        assert faults == []


def test_five_thousand_hosts_by_keyboard_search_and_filter(project, page):
    page.goto((stored(project, 5000) / "report.html").as_uri())
    rows, position = page.locator(".grid tbody th"), page.locator(".position")
    expect(position).to_contain_text("1 to 100 of 5000")
    expect(rows.first).to_have_text("web4999 failed")
    expect(page.locator("section", has_text="Slowest tasks").locator("th").first).to_have_text("Step 49")

    for _ in range(20):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.matches('td')"):
            break
    page.keyboard.press("Enter")
    expect(page.locator(".detail")).to_contain_text("disk full")
    page.keyboard.press("ArrowDown")
    expect(page.locator(".detail .added")).to_have_text("+Configure")
    page.get_by_role("button", name="Next").press("Enter")
    expect(position).to_contain_text("101 to 200")

    page.keyboard.press("/")
    page.keyboard.type("web123")
    expect(rows).to_have_count(10)
    page.select_option("#status", "changed")
    expect(rows).to_have_count(5)
    page.check("#eventful")
    expect(page.locator(".grid thead th")).to_have_text(["Host", "Configure"])


def test_light_and_dark(project, page):
    page.goto((stored(project, 3) / "report.html").as_uri())
    for scheme, background in (("light", "rgb(255, 255, 255)"), ("dark", "rgb(15, 19, 24)")):
        page.emulate_media(color_scheme=scheme)
        expect(page.locator("body")).to_have_css("background-color", background)
    page.click("#theme")
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_hostile_text_stays_text(project, page):
    out = stored(project, 3, HOSTILE)
    page.goto((out / "report.html").as_uri())
    expect(page.locator(".added").first).to_have_text(f"+{HOSTILE}")
    expect(page.locator("img, a[href^=javascript]")).to_have_count(0)

    html = cmarkgfm.github_flavored_markdown_to_html(
        (out / "comment.md").read_text(), cmarkgfm.Options.CMARK_OPT_UNSAFE
    )
    outside_code = re.sub(r"<code.*?</code>", "", html, flags=re.S)
    assert "<img" not in html and "@all" not in outside_code and "javascript" not in html
    assert html.count("<tr>") == 4 and html.count("<td") == 21
