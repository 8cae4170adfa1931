"""Usage: BROKER_URL=... python3 jobs_celery.py [worker]"""

import os
import sys
import time

from celery import Celery, Task, chord

app = Celery("jobs", broker=os.environ["BROKER_URL"], backend=os.environ["BROKER_URL"])


@app.task(name="add")
def add(a: int, b: int) -> int:
    return a + b


@app.task(name="total")
def total(numbers: list[int]) -> int:
    return sum(numbers)


@app.task(name="flaky", bind=True)
def flaky(task: Task) -> int:
    if task.request.retries < 2:
        raise task.retry(countdown=0.1)
    return task.request.retries


def try_features() -> None:
    print("result", add.delay(1, 2).get(timeout=25))
    started = time.monotonic()
    add.apply_async((1, 2), countdown=0.5).get(timeout=25)
    print("countdown", time.monotonic() - started >= 0.5)
    print("retries", flaky.delay().get(timeout=25))
    print("chord", chord(add.s(n, n) for n in range(10))(total.s()).get(timeout=25))
    print("inspect", app.control.inspect(["w@test"], timeout=25).registered())


if __name__ == "__main__":
    if sys.argv[1:] == ["worker"]:
        app.worker_main(["worker", "--concurrency=2", "--hostname=w@test", "--without-mingle"])
    else:
        try_features()
