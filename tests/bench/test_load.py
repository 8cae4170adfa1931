"""fanbus-load against a small broker that mishandles one message on purpose."""

import json
import os
import socket
import socketserver
import subprocess
import threading

import pytest

FAULTY_MESSAGE = 5
PIPELINE = 8


def encode(*words):
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in words)


class Session(socketserver.StreamRequestHandler):
    def read_command(self):
        count = int(self.rfile.readline()[1:] or 0)
        return [self.rfile.read(int(self.rfile.readline()[1:]) + 2)[:-2] for _ in range(count)]

    def handle(self):
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            while words := self.read_command():
                with self.server.lock:
                    self.wfile.write(self.server.answer(self, *words))
        except (ConnectionError, ValueError):
            pass  # the generator has given up


class Broker(socketserver.ThreadingTCPServer):
    """Has one subscriber or worker. `tamper` maps (number, frames so far) to what it gets."""

    def __init__(self, tamper, publish_reply=b":1\r\n", before_pong=lambda frames: b""):
        super().__init__(("127.0.0.1", 0), Session)
        self.tamper, self.publish_reply, self.before_pong = tamper, publish_reply, before_pong
        self.lock = threading.Lock()
        self.frames = []
        self.names = []
        self.jobs = b""
        self.is_worker_waiting = False

    def hand_out_job(self):
        if not (self.jobs and self.is_worker_waiting):
            return b""
        size = len(self.frames[0])
        job, self.jobs, self.is_worker_waiting = self.jobs[:size], self.jobs[size:], False
        return job

    def answer(self, session, command, *arguments):
        if command == b"CLIENT":
            self.names.append(arguments[1])
            return b"+OK\r\n"
        if command == b"SUBSCRIBE":
            self.subscriber = session
            return encode(b"subscribe", arguments[0], b"1")
        if command == b"PING":
            return self.before_pong(self.frames) + encode(b"pong", b"")
        if command == b"BRPOP":
            self.subscriber = session
            self.is_worker_waiting = True
            return self.hand_out_job()
        if command == b"LPUSH":
            self.frames.append(encode(*arguments))
            self.jobs += self.tamper(len(self.frames), self.frames)
            if job := self.hand_out_job():
                self.subscriber.wfile.write(job)
            return self.publish_reply
        self.frames.append(encode(b"message", *arguments))
        self.subscriber.wfile.write(self.tamper(len(self.frames), self.frames))
        return self.publish_reply


def run_load(broker, *options, mode="publish"):
    with broker:
        threading.Thread(target=broker.serve_forever, args=(0.01,), daemon=True).start()
        try:
            return subprocess.run(
                [os.environ["FANBUS_LOAD"], mode, "--milliseconds", "100",
                 "--server", "%s:%d" % broker.server_address, "--pipeline", str(PIPELINE),
                 *options], capture_output=True, text=True, timeout=60)
        finally:
            broker.shutdown()


def faithful(number, frames):
    return frames[-1]


def once(fault):
    return lambda number, frames: fault(frames) if number == FAULTY_MESSAGE else frames[-1]


def swap_two(number, frames):
    if number == FAULTY_MESSAGE:
        return b""
    return frames[-1] + (frames[-2] if number == FAULTY_MESSAGE + 1 else b"")


def assert_fails(result, complaint):
    assert result.returncode == 1
    assert complaint in result.stderr
    assert "received" not in result.stdout


@pytest.mark.parametrize("size", ["64", "300000"])
def test_every_delivery_is_counted(size):
    broker = Broker(faithful)
    result = run_load(broker, "--size", size, "--clients", "2", "--channels", "3")
    assert result.returncode == 0, result.stderr
    figures = json.loads(result.stdout.splitlines()[-1])
    assert figures["sent"] == figures["received"] == len(broker.frames) > 0


@pytest.mark.parametrize("size", ["64", "300000"])
@pytest.mark.parametrize("tamper, complaint", [
    pytest.param(once(lambda frames: b""), "lost", id="lost"),
    pytest.param(once(lambda frames: frames[-1] * 2), "repeated", id="repeated"),
    pytest.param(swap_two, "overtaken", id="reordered"),
    pytest.param(once(lambda frames: frames[-1].replace(b"bus.0", b"bus.1")), "damaged",
                 id="renamed"),
    pytest.param(once(lambda frames: frames[-1][:-3] + b"\r\n"), "damaged", id="shortened"),
])
def test_one_bad_delivery_fails_the_run(tamper, complaint, size):
    assert_fails(run_load(Broker(tamper), "--size", size), complaint)


def test_losing_the_last_messages_fails_the_run():
    broker = Broker(lambda number, frames: frames[-1] if number < FAULTY_MESSAGE else b"")
    assert_fails(run_load(broker, "--patience-ms", "1000"), "lost")


def test_repeating_the_last_message_fails_the_run():
    broker = Broker(faithful, before_pong=lambda frames: b"".join(frames[-1:]))
    assert_fails(run_load(broker), "repeated")


def test_an_error_reply_fails_the_run():
    assert_fails(run_load(Broker(faithful, publish_reply=b"-ERR no\r\n")), "-ERR no")


def test_publishers_stop_when_a_subscriber_is_far_behind():
    broker = Broker(lambda number, frames: b"")
    run_load(broker, "--size", str(1 << 20), "--milliseconds", "1000", "--patience-ms", "1000")
    assert len(broker.frames) == PIPELINE


def test_a_resumable_subscriber_has_a_new_name_in_each_run():
    brokers = [Broker(faithful), Broker(faithful)]
    assert [run_load(broker, "--resumable").returncode for broker in brokers] == [0, 0]
    (first,), (second,) = (broker.names for broker in brokers)
    assert first.startswith(b"resume:") and first != second


def run_queue(tamper):
    return run_load(Broker(tamper), "--command", "LPUSH jobs @", "--steps", "16", "--workers", "1",
                    "--worker-command", "BRPOP jobs 0", "--patience-ms", "1000", mode="commands")


def test_jobs_taken_once_pass():
    assert json.loads(run_queue(faithful).stdout.splitlines()[-1])["received"] == 16


def test_a_lost_job_fails_the_run():
    assert_fails(run_queue(once(lambda frames: b"")), "1 jobs are lost")


def test_a_repeated_job_fails_the_run():
    assert_fails(run_queue(once(lambda frames: frames[-1] * 2)), "repeated")
