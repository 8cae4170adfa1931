"""/metrics, and the alert rules and the dashboard that read them."""

import json
import re

import pytest
import yaml

from harness.companions import find_program
from harness.copies import THREE, followers_of, wait_until_whole
from harness.process import REPOSITORY, output_of
from harness.waiting import wait_until
from harness.web import fetch, metrics, with_http

ALERTS = REPOSITORY / "deploy/monitoring/alerts.yaml"
DASHBOARD = REPOSITORY / "deploy/monitoring/dashboard.json"
LATENCY = "fanbus_publish_latency_seconds"

# Twenty minutes of a node that is well and of one with every trouble, in promtool's notation.
WELL_AND_TROUBLED = {
    "up": ("1x20", "0x20"),
    "fanbus_ready": ("1x20", "1x20"),
    "fanbus_members": ("2x20", "1x20"),
    "fanbus_member_lags_total": ("3x20", "0+1x20"),
    'fanbus_member_backlog_bytes{member="c"}': ("10x20", "60x20"),
    "fanbus_max_replay_log_bytes": ("100x20", "100x20"),
    'fanbus_disconnects_total{reason="loss"}': ("5x20", "0x15 1x4"),
    'fanbus_disconnects_total{reason="outbox"}': ("5x20", "0x15 1x4"),
    'fanbus_resume_failures_total{reason="size"}': ("5x20", "0x15 1x4"),
    'fanbus_publish_latency_seconds_bucket{le="0.1"}': ("0+100x20", "0+90x20"),
    'fanbus_publish_latency_seconds_bucket{le="1"}': ("0+100x20", "0+100x20"),
    'fanbus_publish_latency_seconds_bucket{le="+Inf"}': ("0+100x20", "0+100x20"),
    "fanbus_clients": ("80x20", "95x20"),
    "fanbus_max_clients": ("100x20", "100x20"),
    "fanbus_used_client_memory_bytes": ("70x20", "90x20"),
    "fanbus_max_client_memory_bytes": ("100x20", "100x20"),
    'fanbus_refusals_total{reason="auth"}': ("0+1x20", "0+100x20"),
    "fanbus_queue_store_bytes": ("70x20", "90x20"),
    "fanbus_max_queue_store_bytes": ("100x20", "100x20"),
    "fanbus_store_disk_free_bytes": ("1e9x20", "2e8x20"),
    "fanbus_store_available": ("1x20", "0x20"),
}

# What a node with a leader says of a copy that is well, and of others.
COPIES = {
    'fanbus_store_copy_state{copy="well",state="away"}': "0x17 1x2",
    'fanbus_store_copy_state{copy="well",state="failed"}': "0x20",
    'fanbus_store_copy_sound{copy="well"}': "1x17 0x2",
    'fanbus_store_copy_lag_entries{copy="well"}': "50x20",
    'fanbus_store_copy_state{copy="gone",state="away"}': "1x20",
    'fanbus_store_copy_sound{copy="gone"}': "0x20",
    'fanbus_store_copy_lag_entries{copy="gone"}': "5000x20",
    'fanbus_store_copy_state{copy="full",state="failed"}': "0x18 1 0",
    'fanbus_store_copy_sound{copy="slow"}': "1x20",
    'fanbus_store_copy_lag_entries{copy="slow"}': "5000x20",
    'fanbus_member_missing_seconds{member="gone"}': "3+60x20",
    'fanbus_member_missing_seconds{member="restarting"}': "_x20 3",
}
# A node that is cut off is wrong about the others.
COPIES_SEEN_BY_THE_TROUBLED = {
    'fanbus_store_copy_state{copy="well",state="away"}': "1x20",
    'fanbus_store_copy_sound{copy="well"}': "0x20",
    'fanbus_member_missing_seconds{member="well"}': "3+60x20",
}
LABELS_OF_ALERTS = {
    "FanbusNodeMissing": 'member="gone"',
    "FanbusReplayLogFilling": 'instance="troubled",member="c"',
    "FanbusQueueStoreFilling": "",
    "FanbusStoreCopyAway": 'copy="gone"',
    "FanbusStoreCopyUnsound": 'copy="gone"',
    "FanbusStoreCopyFailed": 'copy="full"',
    "FanbusStoreCopyLagging": 'copy="slow"',
}


@pytest.fixture
def cluster(new_cluster):
    return with_http(new_cluster(0, threads=2, member_timeout="20s", queue_node="node-1"), 2)


def promtool(*arguments):
    return output_of(find_program("promtool", "prometheus"), *arguments)


def alert_rules():
    return yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]


def dashboard_queries():
    panels = json.loads(DASHBOARD.read_text())["panels"]
    return [target["expr"] for panel in panels for target in panel["targets"]]


def names_in(text):
    return set(re.findall(r"\bfanbus_\w+", text))


def test_metrics_pass_promtool_whatever_the_nodes_are_called(new_cluster, tmp_path):
    node = with_http(new_cluster(0, node_name='a"b\\n', queue_node='c"d,e\\,f}'), 3)[0]
    assert metrics(node)[r'fanbus_store_copy_state{copy="c\"d",state="away"}'] == 1
    assert len([series for series in metrics(node) if "member_backlog" in series]) == 2
    (tmp_path / "metrics").write_text(fetch(node, "/metrics").text)
    output_of("sh", "-c", '"$0" check metrics <metrics', find_program("promtool", "prometheus"),
              cwd=tmp_path)


def test_metrics_count_what_clients_do_and_name_none_of_it(cluster):
    a, b = cluster
    series_before = set(metrics(a))
    subscriber = a.connect()
    subscriber.call("CLIENT", "SETNAME", "private")
    subscriber.subscribe("private.1", "private.2")
    assert [node.call("PUBLISH", "private.1", "x") for node in (a, b, b)] == [1, 1, 1]
    rude = a.connect()
    rude.write(b"*x\r\n")
    rude.read_until_closed()

    figures = metrics(a)
    assert set(figures) == series_before
    assert figures["fanbus_subscribers"] == 1
    assert figures["fanbus_subscriptions"] == 2
    assert figures["fanbus_messages_published_total"] == 1
    assert figures["fanbus_messages_delivered_total"] == 3 == a.info()["fanbus_delivered"]
    assert figures['fanbus_disconnects_total{reason="protocol"}'] == 1
    assert "private" not in fetch(a, "/metrics").text


def test_the_histogram_counts_each_publish_and_nothing_else(cluster):
    connection = cluster[0].connect()
    for _ in range(500):
        connection.send("PUBLISH", "news", "x")
    connection.send("PUBSUB", "NUMSUB", "news")
    connection.read_many(501)
    figures = metrics(cluster[0])
    assert figures[f"{LATENCY}_count"] == figures[f'{LATENCY}_bucket{{le="+Inf"}}'] == 500


def test_a_frozen_member_shows_in_its_state_its_backlog_and_the_histogram(new_cluster):
    a, b = with_http(new_cluster(0, member_timeout="1s"), 2)
    b.freeze()
    a.call("PUBLISH", "news", "x" * 1000)
    a.wait_for_members(1)
    figures = metrics(a)
    labels = f'address="{b.bus_address}",member="{b.name}"'
    assert figures[f'fanbus_member_state{{{labels},state="lagging"}}'] == 1
    assert figures[f'fanbus_member_state{{{labels},state="in step"}}'] == 0
    assert figures[f"fanbus_member_backlog_bytes{{{labels}}}"] > 1000
    assert (figures[f'{LATENCY}_bucket{{le="0.25"}}'], figures[f"{LATENCY}_count"]) == (0, 1)
    assert figures[f"{LATENCY}_sum"] > 0.25


def test_the_queue_node_counts_queues_and_jobs_and_names_none(cluster):
    a, b = cluster
    b.call("LPUSH", "private.1", "x", "y", "z")
    b.call("LPUSH", "private.2", "x")
    wait_until(lambda: metrics(a).get("fanbus_queue_jobs") == 4, "the jobs are counted")
    figures = metrics(a)
    assert (figures["fanbus_queues"], figures["fanbus_queue_longest_jobs"]) == (2, 3)
    assert 0 < figures["fanbus_queue_store_bytes"] < figures["fanbus_max_queue_store_bytes"]
    assert "private" not in fetch(a, "/metrics").text
    assert "fanbus_queue_jobs" not in metrics(b)


def test_alerts_dashboard_and_docs_use_the_real_names(new_cluster):
    cluster = with_http(new_cluster(0, queue_node=THREE), 3)
    leader = wait_until_whole(cluster)
    followers_of(cluster, leader)[0].stop()
    wait_until(lambda: metrics(leader)["fanbus_missing_nodes"] == 1, "a node is missing")
    leader.call("LPUSH", "jobs", "x")
    wait_until(lambda: "fanbus_queues" in metrics(leader), "the store is open")
    series = " ".join(metrics(leader))
    queries = ALERTS.read_text() + DASHBOARD.read_text()
    assert names_in(queries) <= names_in(series)
    reasons = {word for words in re.findall(r'reason=~?"(.*?)"', queries)
               for word in words.split("|")}
    assert reasons and reasons <= set(re.findall(r'reason="(\w+)"', series))
    assert set(re.findall(r'state="\w+"', queries)) <= set(re.findall(r'state="\w+"', series))

    declared = re.findall(r"^# TYPE (\w+)", fetch(leader, "/metrics").text, re.MULTILINE)
    assert names_in((REPOSITORY / "docs/monitoring.md").read_text()) == set(declared)


def test_the_dashboard_has_valid_queries(tmp_path):
    rules = [{"record": f"panel_{i}", "expr": query.replace("$__rate_interval", "1m")}
             for i, query in enumerate(dashboard_queries())]
    (tmp_path / "rules").write_text(yaml.dump({"groups": [{"name": "panels", "rules": rules}]}))
    assert f"{len(rules)} rules found" in promtool("check", "rules", tmp_path / "rules")


def scraped(node, series, course):
    name, _, labels = series.removesuffix("}").partition("{")
    return {"series": f'{name}{{job="fanbus",instance="{node}",{labels}}}', "values": course}


def assert_firing(tmp_path, inputs, alerts):
    """`alerts` gives, by name, the labels of each that fires after twenty minutes."""
    firing = {
        "expr": 'count by (alertname, instance, copy, member) (ALERTS{alertstate="firing"})',
        "eval_time": "20m",
        "exp_samples": [{"labels": f'{{alertname="{name}",{labels}}}', "value": 1}
                        for name, labels in alerts.items()],
    }
    (tmp_path / "cases").write_text(yaml.dump({
        "rule_files": [str(ALERTS)],
        "tests": [{"interval": "1m", "input_series": inputs, "promql_expr_test": [firing]}]}))
    promtool("test", "rules", tmp_path / "cases")


def test_every_alert_fires_for_a_troubled_node_and_none_for_a_well_one(tmp_path):
    inputs = [scraped(node, series, course) for series, courses in WELL_AND_TROUBLED.items()
              for node, course in zip(("well", "troubled"), courses)]
    inputs += [scraped("well", *each) for each in COPIES.items()]
    inputs += [scraped("troubled", *each) for each in COPIES_SEEN_BY_THE_TROUBLED.items()]
    assert_firing(tmp_path, inputs, {
        rule["alert"]: LABELS_OF_ALERTS.get(rule["alert"], 'instance="troubled"')
        for rule in alert_rules()})


@pytest.mark.parametrize("size, alerts", [(70, {}), (90, {"FanbusQueueStoreFilling": ""})])
def test_the_store_is_measured_once_while_its_leader_moves(tmp_path, size, alerts):
    inputs = [scraped(node, series, course.format(value))
              for node, course in (("a", "{}x16 stale"), ("b", "_x18 {}x2"))
              for series, value in (("fanbus_queue_store_bytes", size),
                                    ("fanbus_max_queue_store_bytes", 100))]
    assert_firing(tmp_path, inputs, alerts)
