"""The status page, in headless Chromium."""

import os
import shutil

import pytest

from harness.ports import reserve_port
from harness.process import REPOSITORY
from harness.resuming import break_off, named
from harness.waiting import wait_until
from harness.web import fetch, stall_subscriber, start_alone, with_http

MARKUP = "<img/src=x/onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    # Imported here, so that the other tests need neither the library nor the browser.
    from selenium.webdriver import Chrome, ChromeOptions
    from selenium.webdriver.chrome.service import Service

    options = ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in ("headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync",
                 "disable-background-networking", "disable-component-update"):
        options.add_argument(f"--{flag}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with Chrome(service=Service(shutil.which("chromedriver")), options=options) as browser:
        yield browser


class Page:
    def __init__(self, browser):
        self.browser = browser

    def open(self, node, width=1280, scheme="light", userinfo=""):
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False})
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})
        self.browser.get(f"http://{userinfo}{node.host}:{node.flags['http_port']}/")
        self.wait_for("#viewpoint", f"Seen from {node.name}")

    def evaluate(self, expression):
        return self.browser.execute_script(f"return {expression}")

    def texts(self, selector):
        return self.evaluate(f"[...document.querySelectorAll({selector!r})].map(e => e.innerText)")

    def wait_for(self, selector, text):
        wait_until(lambda: text in self.texts(selector), f"{selector} shows {text!r}")


@pytest.fixture
def page(browser):
    browser.get_log("browser")
    yield Page(browser)
    browser.get("about:blank")


@pytest.fixture
def cluster(new_cluster):
    return with_http(new_cluster(0, queue_node="node-2"), 3)


@pytest.mark.browser
def test_the_page_shows_the_cluster_with_no_error_and_no_outside_request(cluster, page):
    for node in cluster:
        node.connect().subscribe("news")
    page.open(cluster[1])
    page.wait_for("#health", "3 nodes in step")
    assert page.texts("#nodes .name") == [node.name for node in cluster]
    assert page.texts("#topics td") == ["news", "", "3"]

    def shows_deliveries():
        cluster[0].call("PUBLISH", "news", "x")
        return page.texts(".chart dd")[1] not in ("–", "0/s")
    wait_until(shows_deliveries, "the chart shows deliveries")
    assert page.evaluate("[...document.querySelectorAll('polyline')[1].points].at(-1).y") < 90

    origins = page.evaluate("performance.getEntriesByType('resource').map(e => e.name)")
    assert {origin.split("/")[2] for origin in origins} == {page.evaluate("location.host")}
    assert page.browser.get_log("browser") == []


@pytest.mark.browser
def test_names_are_shown_as_text(cluster, page):
    cluster[0].connect().subscribe(MARKUP, "caf\xc3\xa9", "\xff<b>", "a\0\xe2\x80\xaeb", "")
    stall_subscriber(cluster[2], MARKUP)
    cluster[0].call("LPUSH", MARKUP, "job")
    page.open(cluster[1])
    page.wait_for("#slow .name", MARKUP)
    page.wait_for("#queues .name", MARKUP)
    assert set(page.texts("#topics .name")) == {
        MARKUP, "café", r'"\xff<b>"', r"a\u{0}\u{202e}b", '""', "flood"}
    assert page.texts("main img, main b") == []


@pytest.mark.browser
def test_the_page_shows_streams_and_their_groups(cluster, page):
    for _ in range(3):
        cluster[0].call("XADD", MARKUP, "*", "f", "v")
    cluster[0].call("XADD", "plain", "*", "f", "v")
    cluster[0].call("XGROUP", "CREATE", MARKUP, "<b>g", 0)
    cluster[0].call("XREADGROUP", "GROUP", "<b>g", "ann", "COUNT", 1, "STREAMS", MARKUP, ">")
    page.open(cluster[1], width=360)
    wait_until(lambda: page.texts("#streams td") == [
        MARKUP, "3", "<b>g", "2", "1", "plain", "1", "–", "–", "–"], "the streams are shown")
    assert page.texts("main img, main b") == []
    assert page.evaluate("document.body.scrollWidth") <= 360


@pytest.mark.browser
def test_the_page_shows_who_is_absent_and_how_resumes_went(cluster, page):
    name = "resume:" + MARKUP
    break_off(named(cluster[0].connect(), name).subscribe("news"))
    page.open(cluster[1])
    page.wait_for("#absent .name", name)
    assert page.texts("#absent .note")[0].startswith("1 of 1 away")
    named(cluster[2].connect(), name).subscribe("news")
    page.wait_for("#resumes .badge", "with repeats")
    assert page.texts("#absent .name, main img") == []


@pytest.mark.browser
def test_the_page_shows_a_node_that_is_down_and_outlives_its_own(cluster, page):
    a, _, c = cluster
    page.open(a)
    c.kill()
    page.wait_for("#health", "2 of 3 nodes in step")
    assert page.texts("#nodes .badge") == ["in step", "in step", "lagging"]
    a.stop()
    page.wait_for("#health", "No answer")
    assert "out of date" in page.texts("#trouble")[0]
    a.start()
    wait_until(lambda: page.evaluate("document.getElementById('trouble').hidden"), "it is back")


@pytest.mark.browser
def test_the_page_shows_the_copies_through_to_a_lost_majority(new_cluster, page):
    names = [MARKUP, "b", "c"]
    cluster = new_cluster(0, queue_node=",".join(names))
    nodes = {name: cluster.new_node(node_name=name) for name in names}
    onlooker = cluster.new_node(http_port=reserve_port())
    cluster.start()
    onlooker.call("LPUSH", "jobs", "x")
    page.open(onlooker, width=360)
    page.wait_for("#store-health", "3 of 3 copies sound")
    assert page.texts("#copies .name") == names and page.texts("main img") == []
    assert page.evaluate("document.body.scrollWidth") <= 360

    leader = names[page.texts("#copies .badge").index("leading")]
    nodes.pop(leader).kill()
    page.wait_for("#store-health", "2 of 3 copies sound")
    assert sorted(page.texts("#copies .badge")) == ["away", "following", "leading"]
    onlooker.call("LPUSH", "jobs", "y")
    page.wait_for("#queues td", "2")

    nodes.popitem()[1].kill()
    page.wait_for("#store-health", "No majority: 1 of 3 copies sound")
    assert page.texts("#copies .note") == ["Its commands wait, or are refused."]
    assert page.browser.get_log("browser") == []


@pytest.mark.browser
def test_the_page_shows_a_store_of_one_copy(cluster, page):
    page.open(cluster[0])
    page.wait_for("#copies .note", "The only copy is on node-2.")
    assert page.evaluate("document.getElementById('store-health').offsetWidth") == 0
    cluster[1].stop()
    page.wait_for("#store-health", "Queues unavailable")


@pytest.mark.browser
def test_the_page_fits_a_narrow_screen_and_follows_the_colour_scheme(cluster, page):
    cluster[0].connect().subscribe("x" * 4000)
    backgrounds = set()
    for scheme in "light", "dark":
        page.open(cluster[0], width=360, scheme=scheme)
        assert page.evaluate("[...document.querySelectorAll('html, section > div')]"
                             ".every(e => e.scrollWidth <= e.clientWidth)")
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


@pytest.mark.browser
def test_the_page_works_behind_a_password(new_cluster, page):
    page.open(start_alone(new_cluster(0), password="sesame"), userinfo="default:sesame@")
    assert page.texts("#health") == ["1 node"]


def test_the_page_may_load_only_its_own_files(new_cluster):
    response = fetch(start_alone(new_cluster(0)), "/")
    assert response.text == (REPOSITORY / "server/admin/page/index.html").read_text()
    policy = response.headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'; script-src 'self';") and "unsafe" not in policy
