"""Plays the kubelets and the DNS of three hosts, from what the control plane says."""

import ipaddress
import signal
import threading
from concurrent.futures import Future
from contextlib import ExitStack
from pathlib import Path

from harness.process import Process, output_of
from harness.streams import in_background

from .containers import podman
from .control_plane import NAMESPACE, ControlPlane
from .pod import Pod

HOSTS = 3
VOLUMES = 20  # one whose claim is deleted is not used again
POD_NETWORK = ipaddress.ip_network("10.244.0.0/24")
DNS_ADDRESS = "10.96.0.10"
DOMAIN = f"{NAMESPACE}.svc.cluster.local"
PERIOD_S = 0.2


class Kubelet(ExitStack):
    def __init__(self, directory: Path, plane: ControlPlane) -> None:
        super().__init__()
        self.pods: dict[str, Pod] = {}  # by UID, every pod that there has been
        self._directory = directory
        self._plane = plane
        self._tasks: list[Future[None]] = []
        self._ending = threading.Event()
        self._records = directory / "records"
        self._dns = Process(directory / "dnsmasq", [
            "/usr/sbin/dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--no-resolv",
            "--no-hosts", "--local=/#/", f"--addn-hosts={self._records}", "--bind-interfaces",
            f"--listen-address={DNS_ADDRESS}"])

    def start(self) -> None:
        podman("network", "create", "--disable-dns", f"--subnet={POD_NETWORK}", "pods")
        output_of("ip", "address", "replace", f"{DNS_ADDRESS}/32", "dev", "lo")
        self._records.touch()
        self.enter_context(self._dns).wait_for_log("started")
        for number in range(HOSTS):
            self._add_host(f"host-{number}")
        for number in range(VOLUMES):
            self._add_volume(f"volume-{number}")
        self._tasks.append(in_background(self._follow))
        self.callback(self._end)

    def check(self) -> None:
        """Raises whatever has gone wrong with any pod."""
        for task in self._tasks:
            if task.done():
                task.result()

    def _end(self) -> None:
        self._ending.set()
        for task in self._tasks:
            task.result()

    def _add_host(self, name: str) -> None:
        self._plane.request("POST", "/api/v1/nodes", {
            "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}},
            "status": {"capacity": {"cpu": "4", "memory": "8Gi", "pods": "10"}}})

    def _add_volume(self, name: str) -> None:
        (self._directory / name).mkdir()
        self._plane.request("POST", "/api/v1/persistentvolumes", {
            "metadata": {"name": name},
            "spec": {"capacity": {"storage": "3Gi"}, "accessModes": ["ReadWriteOnce"],
                     "hostPath": {"path": str(self._directory / name)}}})

    def _follow(self) -> None:
        while not self._ending.wait(PERIOD_S):
            self._publish_records()
            for manifest in self._plane.core("GET", "pods")["items"]:
                uid = manifest["metadata"]["uid"]
                if uid in self.pods:
                    self.pods[uid].manifest = manifest
                elif "nodeName" in manifest["spec"]:
                    self._admit(uid, manifest)

    def _admit(self, uid: str, manifest: dict) -> None:
        address = str(POD_NETWORK[2 + len(self.pods)])
        network = ["--network=pods", f"--ip={address}", f"--dns={DNS_ADDRESS}",
                   f"--dns-search={DOMAIN}", "--dns-opt=ndots:5"]
        pod = self.pods[uid] = Pod(self._directory / uid, self._plane, manifest, address)
        self._tasks.append(in_background(lambda: pod.live(network, self._ending)))

    def _publish_records(self) -> None:
        headless = [service["metadata"]["name"]
                    for service in self._plane.core("GET", "services")["items"]
                    if service["spec"]["clusterIP"] == "None"]
        records = "".join(f"{address} {name}.{DOMAIN}\n"
                          for name in headless for address in self._plane.addresses(name))
        if records != self._records.read_text():
            self._records.write_text(records)
            self._dns.send_signal(signal.SIGHUP)
