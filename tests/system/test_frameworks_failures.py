"""Celery, Sidekiq and BullMQ behind the shipped HAProxy, while the store's nodes fail."""

import base64
import json
import time
from contextlib import ExitStack

import pytest

from harness.copies import THREE, wait_until_whole
from harness.waiting import wait_until
from job_runs import FRAMEWORKS, Fanbus, Jobs, lose_leader, restart_each

pytestmark = pytest.mark.frameworks

OUTAGE_S = 30


@pytest.fixture
def node_flags():
    return {"queue_node": THREE, "drain_time": "1s"}


def start_jobs(stack, directory, framework, balancer):
    jobs = Jobs(directory, framework, **Fanbus(balancer).env)
    stack.callback(lambda: print(jobs.worker.log()[-20_000:]))
    return stack.enter_context(jobs)


def put_aside_by_celery(node):
    """It runs these when their visibility timeout is over, which is after an hour."""
    bodies = [json.loads(each)[0]["body"] for each in node.call("HVALS", "unacked")]
    return {json.loads(base64.b64decode(body))[0][0] for body in bodies}


def expect_all_to_run(jobs, node):
    """BullMQ may take 90 s to find a stalled one."""
    def have_run():
        jobs.worker.assert_alive()
        aside = put_aside_by_celery(node) if jobs.framework == "celery" else set()
        return len(jobs.missing() - aside) <= jobs.dropped_count()

    wait_until(have_run, "every job has run", timeout_s=150)


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_every_job_runs_through_a_lost_leader_and_a_rolling_restart(
        shipped_balancer, tmp_path, framework):
    with ExitStack() as stack:
        jobs = start_jobs(stack, tmp_path, framework, shipped_balancer)

        lose_leader(Fanbus(shipped_balancer), jobs)
        restart_each(Fanbus(shipped_balancer), jobs)

        jobs.stop_after(1000)
        expect_all_to_run(jobs, shipped_balancer.cluster[0])


def test_workers_outlive_thirty_seconds_with_no_majority(shipped_balancer, tmp_path):
    cluster = shipped_balancer.cluster
    with ExitStack() as stack:
        all_jobs = [start_jobs(stack, tmp_path, each, shipped_balancer) for each in FRAMEWORKS]
        for jobs in all_jobs:
            jobs.wait_for_progress()

        for node in cluster[:2]:
            node.kill()
        time.sleep(OUTAGE_S)
        for node in cluster[:2]:
            node.start()
        wait_until_whole(cluster)

        for jobs in all_jobs:
            jobs.wait_for_progress()
            jobs.stop_after(len(jobs.answered()) + 20)
            last = max(jobs.answered())
            wait_until(lambda: jobs.worker.assert_alive() or last in jobs.runs(), "it catches up")
