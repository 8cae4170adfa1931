"""The status page, in headless Chromium."""

import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness.guarded import password_of, reload, write_users
from harness.ports import reserve_port
from harness.process import LOOPBACK, REPOSITORY
from harness.resuming import break_off, named
from harness.waiting import sooner_than, wait_until
from harness.web import fetch, metrics, stall_subscriber, start_alone, with_http

MARKUP = "<img/src=x/onerror=alert(1)>"
LONG_NODE_NAME = "ip-10-0-12-32.eu-west-1.compute.internal"

# The least contrast, as WCAG defines it, of a badge in each tone.
LEAST_CONTRAST = """(() => {
  const canvas = document.createElement("canvas").getContext("2d");
  const luminance = (...layers) => {
    for (canvas.fillStyle of layers) canvas.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((byte) => byte / 255)
      .map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const badge = document.getElementById("health");
  return Math.min(...["", "good", "warning", "bad"].map((tone) => {
    badge.className = `badge ${tone}`;
    const { color, backgroundColor } = getComputedStyle(badge);
    const ratio = luminance(color) /
      luminance(getComputedStyle(document.body).backgroundColor, backgroundColor);
    return Math.max(ratio, 1 / ratio);
  }));
})()"""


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

    def open(self, node, width=1280, scheme="light", userinfo="", port=None):
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False})
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {
            "features": [{"name": "prefers-color-scheme", "value": scheme}]})
        self.browser.get(f"http://{userinfo}{node.host}:{port or node.flags['http_port']}/")
        self.wait_for("#viewpoint", f"Seen from {node.flags['node_name']}")

    def evaluate(self, expression):
        return self.browser.execute_script(f"return {expression}")

    def texts(self, selector):
        return self.evaluate(f"[...document.querySelectorAll({selector!r})].map(e => e.innerText)")

    def wait_for(self, selector, text):
        wait_until(lambda: text in self.texts(selector), f"{selector} shows {text!r}")

    def assert_fits(self):
        assert self.evaluate("[...document.querySelectorAll('html, section > div')]"
                             ".filter(e => e.scrollWidth > e.clientWidth)"
                             ".map(e => [e.id, e.scrollWidth, e.clientWidth])") == []


class Proxy(ThreadingHTTPServer):
    """Passes requests on to a node, or gives `answer`: a status, a content type and a body."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            answer = self.server.answer
            if not answer:
                response = fetch(self.server.node, self.path)
                answer = response.status, response.headers["Content-Type"], response.text
            self.send_response(answer[0])
            self.send_header("Content-Type", answer[1])
            self.end_headers()
            self.wfile.write(answer[2].encode())

    def __init__(self, node):
        super().__init__((LOOPBACK, reserve_port()), self.Handler)
        self.node, self.answer = node, None


@pytest.fixture
def proxy(new_cluster):
    with Proxy(start_alone(new_cluster(0))) as proxy:
        threading.Thread(target=proxy.serve_forever).start()
        yield proxy
        proxy.shutdown()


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
    page.wait_for("#health", "4 nodes in step")
    assert page.texts("#copies .name") == names and page.texts("main img") == []
    assert page.evaluate("document.body.scrollWidth") <= 360

    leader = names[page.texts("#copies .badge").index("leading")]
    nodes.pop(leader).kill()
    page.wait_for("#store-health", "2 of 3 copies sound")
    page.wait_for("#health", "3 of 4 nodes in step, store degraded")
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
    page.wait_for("#health", "2 of 3 nodes in step, store unavailable")
    assert page.texts("#nodes .badge") == ["in step", "stopped", "in step"]


@pytest.mark.browser
def test_the_page_fits_a_narrow_screen_and_is_legible_in_both_colour_schemes(cluster, page):
    cluster[0].connect().subscribe("x" * 4000)
    backgrounds = set()
    for scheme in "light", "dark":
        page.open(cluster[0], width=360, scheme=scheme)
        page.assert_fits()
        assert page.evaluate(LEAST_CONTRAST) >= 4.5
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


@pytest.mark.browser
def test_the_page_works_behind_a_password(new_cluster, page):
    page.open(start_alone(new_cluster(0), password="sesame"), userinfo="default:sesame@")
    assert page.texts("#health") == ["1 node"]


@pytest.mark.browser
def test_the_page_names_the_flood_and_the_queue_that_grows(cluster, page):
    client = named(cluster[0].connect(), MARKUP)
    page.open(cluster[2])

    def is_shown():
        client.call("PUBLISH", MARKUP, "x")
        client.call("RPUSH", MARKUP, "x")
        return page.texts("#channels .name, #publishers .name, #growing .name") == [MARKUP] * 3
    wait_until(is_shown, "the channel, the publisher and the queue are shown")
    assert page.texts("#growing td")[-1].startswith("+")
    assert page.texts("#publishers small")[0].endswith(f" on {cluster[0].name}")

    client.write(b"*x\r\n")
    page.wait_for("#cuts .name", MARKUP)
    assert page.texts("#cuts td")[1].startswith("protocol\n") and page.texts("main img") == []


@pytest.mark.browser
def test_a_frozen_node_is_named_beside_every_figure_that_lacks_it(new_cluster, page):
    a, _, c = with_http(new_cluster(0, member_timeout="20s"), 3)
    page.open(a)
    page.wait_for("#slow .note", "Every subscriber is keeping up.")
    assert page.texts(".lacking") == []
    c.freeze()
    with sooner_than(12):
        page.wait_for("#health", "2 of 3 nodes in step")
    assert page.texts("#nodes .badge") == ["in step", "in step", "silent"]
    assert page.texts("#slow .note") == ["None on the nodes that answered."]
    for part in "totals", "charts", "channels", "publishers", "topics", "slow", "cuts", "resumes":
        assert page.texts(f"#{part} .lacking")[0].endswith(c.name)
    c.thaw()
    page.wait_for("#health", "3 nodes in step")
    wait_until(lambda: page.texts(".lacking") == [], "the figures are whole")


@pytest.mark.browser
def test_a_node_whose_peers_are_down_is_not_green(new_cluster, page):
    cluster = new_cluster(0, queue_node="node-1")
    peer = cluster.new_node()
    node = cluster.add_node(seeds=[peer], http_port=reserve_port())
    node.wait_for_log("ready for clients")
    page.open(node)
    page.wait_for("#health.bad", "1 of 2 nodes in step, store unavailable")
    assert page.texts("#nodes .name") == [peer.name, node.name, peer.bus_address]


@pytest.mark.browser
def test_any_failed_poll_shows_the_age_of_the_figures_wherever_the_page_is_scrolled(proxy, page):
    page.open(proxy.node, width=360, port=proxy.server_port)
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    for proxy.answer, reason in [
            ((502, "text/plain", ""), "the answer was HTTP 502"),
            ((503, "text/html", "<h1>No server</h1>"), "the answer was HTTP 503"),
            ((200, "text/html", "<h1>Sign in</h1>"), "the answer was not a status"),
            ((503, "text/plain", "draining\n"), "draining")]:
        page.wait_for("#reason", f"These figures are out of date: {reason}.")
        assert page.texts("#health.bad") == ["No answer"]
    assert int(page.texts("#age")[0].split()[2]) >= 3
    box = page.evaluate("document.getElementById('trouble').getBoundingClientRect()")
    assert page.evaluate("scrollY") > 0 and 0 <= box["top"] < box["bottom"] < 900
    proxy.answer = None
    page.wait_for("#health.good", "1 node")


@pytest.mark.browser
def test_names_keep_their_writing_and_different_ones_look_different(new_cluster, page):
    node = start_alone(new_cluster(0))
    family, persian = "👩\u200d👩\u200d👧❤\ufe0f", "می\u200cخواهم"
    as_they_are = ["队" * 90, family, persian, "a   b"]
    spelled = {"a\u200db": r"a\u{200d}b", "a\u00a0b ": r"a\u{a0}b\u{20}"}
    long = [start + letter + end for letter in "ab"
            for start, end in (("x" * 300, ""), ("x" * 300, "x" * 300))]
    for text in *as_they_are, *spelled, *long:
        node.call("RPUSH", text.encode(), "job")
    page.open(node)
    wait_until(lambda: len(set(page.texts("#queues .name"))) == 10, "ten names are shown")
    assert set(page.texts("#queues .name")) >= {*as_they_are, *spelled.values()}


@pytest.mark.browser
def test_a_selection_lasts_while_its_row_changes_and_moves(new_cluster, page):
    node = start_alone(new_cluster(0))
    node.call("RPUSH", "chosen", "x")
    node.call("RPUSH", "other", "x", "y")
    page.open(node)
    wait_until(lambda: page.texts("#queues .name") == ["other", "chosen"], "both are shown")
    page.evaluate("getSelection().selectAllChildren(document.querySelectorAll('#queues .name')[1])")
    for queue, length in ("chosen", 11), ("other", 12):
        node.call("RPUSH", queue, *"x" * 10)
        page.wait_for("#queues td", str(length))
        assert page.texts("#queues .name")[0] == queue
        assert page.evaluate("getSelection().toString()") == "chosen"


@pytest.mark.browser
def test_a_long_name_squeezes_no_other_column(new_cluster, page):
    node = start_alone(new_cluster(0), node_name=LONG_NODE_NAME)
    stall_subscriber(node, "billing-worker")
    node.call("XGROUP", "CREATE", "orders", "g" * 100, 0, "MKSTREAM")
    for width in 1280, 1000, 700, 360:
        page.browser.get("about:blank")
        page.open(node, width=width)
        page.wait_for("#slow .name", "billing-worker")
        page.wait_for("#streams .name", "orders")
        page.assert_fits()
        assert page.evaluate("[...document.querySelectorAll('#slow .name, #streams .name')]"
                             ".slice(0, 2).map(e => e.getClientRects().length)") == [1, 1]


@pytest.mark.browser
def test_after_a_password_change_the_page_stops_asking_and_offers_to_sign_in(new_cluster, page):
    node = new_cluster(0).new_node(http_port=reserve_port())
    write_users(node, ops={"admin": True})
    node.start()
    node.wait_for_log("ready for clients")
    page.open(node, userinfo=f"ops:{password_of('ops')}@")
    write_users(node, ops={"admin": True, "password": "a new one"})
    reload(node)
    page.wait_for("#health", "Signed out")
    wait_until(lambda: int(page.texts("#age")[0].split()[2]) >= 4, "some polls' time has passed")
    assert metrics(node)['fanbus_refusals_total{reason="auth"}'] == 1

    write_users(node, ops={"admin": True})
    reload(node)
    page.browser.find_element("id", "sign-in").click()
    page.wait_for("#health", "1 node")


def test_the_page_may_load_only_its_own_files(new_cluster):
    response = fetch(start_alone(new_cluster(0)), "/")
    assert response.text == (REPOSITORY / "server/admin/page/index.html").read_text()
    policy = response.headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'; script-src 'self';") and "unsafe" not in policy
