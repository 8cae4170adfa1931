"""Usage: python3 load_celery.py work | enqueue COUNT, with the variables in README.md"""

import os
import sys
import time

from celery import Celery
from kombu.exceptions import OperationalError
from kombu.transport.redis import QoS
from kombu.utils.functional import retry_over_time
from redis import ConnectionError

SENTINEL_PORT = os.environ.get("SENTINEL_PORT")

app = Celery("load", broker=os.environ["REDIS_URL"])
if SENTINEL_PORT:
    app.conf.broker_url = f"sentinel://127.0.0.1:{SENTINEL_PORT}"
    app.conf.broker_transport_options = {"master_name": "jobs"}
if os.environ.get("RETRY_APPEND"):
    append = QoS.append
    QoS.append = lambda *arguments: retry_over_time(append, ConnectionError, arguments,
                                                    interval_start=0.1, interval_step=0.1)


@app.task(name="run")
def run(number: int) -> None:
    time.sleep(float(os.environ["JOB_SECONDS"]))
    with open(os.environ["RUNS_FILE"], "a") as runs:
        print(number, file=runs)


def enqueue(count: int) -> None:
    for number in range(count):
        try:
            run.delay(number)
            print("answered", number, flush=True)
        except OperationalError:
            time.sleep(0.1)
        time.sleep(float(os.environ["PAUSE_SECONDS"]))


if sys.argv[1] == "work":
    app.worker_main(["worker", "--concurrency=4", "--without-mingle"])
else:
    enqueue(int(sys.argv[2]))
