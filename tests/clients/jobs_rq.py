"""Usage: BROKER_URL=... python3 jobs_rq.py [worker]"""

import os
import sys
import time
from datetime import timedelta

from redis import Redis
from rq import Queue, Worker
from rq.job import Job

queue = Queue(connection=Redis.from_url(os.environ["BROKER_URL"]))


def await_end(job: Job) -> Job:
    while job.get_status() not in ("finished", "failed"):
        time.sleep(0.05)
    job.refresh()
    return job


def try_features() -> None:
    later = queue.enqueue_in(timedelta(seconds=2), "operator.mul", 6, 7)
    print("scheduled", later.get_status(), queue.scheduled_job_registry.count)
    print("result", await_end(queue.enqueue("operator.add", 1, 2)).return_value())
    failed = await_end(queue.enqueue("operator.truediv", 1, 0))
    print("failure", failed.latest_result().exc_string.splitlines()[-1],
          queue.failed_job_registry.count)
    print("later", await_end(later).return_value())


if __name__ == "__main__":
    if sys.argv[1:] == ["worker"]:
        Worker([queue], connection=queue.connection).work(with_scheduler=True)
    else:
        try_features()
