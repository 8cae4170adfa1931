"""One pod's life, as a kubelet would lead it: volumes, container, probes and termination."""

import base64
import json
import os
import threading
import time
import urllib.error
from pathlib import Path
from typing import Any, Sequence

from harness.waiting import wait_until

from .containers import inspect, podman
from .control_plane import ControlPlane
from .endpoint import Endpoint

# Far more often than the manifest asks, so that a node which claims readiness early is caught.
PROBE_PERIOD_S = 0.2


class Pod:
    def __init__(self, directory: Path, plane: ControlPlane, manifest: dict, address: str) -> None:
        self.manifest = manifest  # kept up to date by the kubelet
        self.name = manifest["metadata"]["name"]
        self.address = address
        self._directory = directory
        self._plane = plane
        self._spec = manifest["spec"]
        (self._container,) = self._spec["containers"]

    def live(self, network: Sequence[str], ending: threading.Event) -> None:
        while not (mounts := self._mounts()):
            if ending.wait(PROBE_PERIOD_S):
                return
        assert self._container["image"].startswith("fanbus:")
        container = podman("run", "--detach", "--pull=never", f"--hostname={self.name}", *network,
                           f"--label=pod={self.name}", *mounts, *self._confinement(),
                           *self._program())
        if startup := self._container.get("startupProbe"):
            wait_until(lambda: self._probe("startupProbe"), f"{self.name} has started",
                       startup["periodSeconds"] * startup["failureThreshold"])
        was_ready = None
        while "deletionTimestamp" not in self.manifest["metadata"]:
            is_ready = self._probe("readinessProbe")
            assert not is_ready or self._probe("livenessProbe"), f"{self.name} is not live"
            if is_ready != was_ready:
                self._report(was_ready := is_ready)
            if ending.wait(PROBE_PERIOD_S):
                return
        self._terminate(container)

    def _program(self) -> list[str]:
        options = [f"--env={each['name']}={each['value']}"
                   for each in self._container.get("env", [])]
        if command := self._container.get("command"):
            options.append(f"--entrypoint={json.dumps(command)}")
        return [*options, "fanbus", *self._container.get("args", [])]

    def _terminate(self, container: str) -> None:
        deadline = time.monotonic() + self._spec["terminationGracePeriodSeconds"]
        if lifecycle := self._container.get("lifecycle"):
            podman("exec", container, *lifecycle["preStop"]["exec"]["command"])
        podman("stop", f"--time={int(deadline - time.monotonic())}", container)
        assert inspect(container)["State"]["ExitCode"] == 0, podman("logs", container)
        self._plane.core("DELETE", f"pods/{self.name}?gracePeriodSeconds=0")

    def _probe(self, kind: str) -> bool:
        if kind not in self._container:
            return True
        probe = self._container[kind]["httpGet"]
        ports = {port["name"]: port["containerPort"] for port in self._container["ports"]}
        return Endpoint(self.address).http_status(probe["path"], ports[probe["port"]]) == 200

    def _report(self, is_ready: bool) -> None:
        now = time.strftime("%FT%TZ", time.gmtime())
        self._plane.core("PATCH", f"pods/{self.name}/status", {"status": {
            "phase": "Running", "podIP": self.address, "podIPs": [{"ip": self.address}],
            "conditions": [{"type": "Ready", "status": str(is_ready), "lastTransitionTime": now}]}})

    def _confinement(self) -> list[str]:
        pod, container = self._spec["securityContext"], self._container["securityContext"]
        assert not self._spec["enableServiceLinks"] and not container["allowPrivilegeEscalation"]
        return [f"--user={pod['runAsUser']}:{pod['runAsGroup']}", f"--group-add={pod['fsGroup']}",
                f"--read-only={container['readOnlyRootFilesystem']}", "--read-only-tmpfs=false",
                f"--cap-drop={','.join(container['capabilities']['drop'])}",
                f"--memory={self._container['resources']['limits']['memory'].removesuffix('i')}",
                "--security-opt=no-new-privileges"]

    def _mounts(self) -> list[str] | None:
        """Returns None while a volume's source does not exist."""
        try:
            paths = {volume["name"]: self._prepare(volume) for volume in self._spec["volumes"]}
        except urllib.error.HTTPError as error:
            assert error.code == 404
            return None
        return [f"--volume={paths[mount['name']]}:{mount['mountPath']}:"
                + ("ro" if mount.get("readOnly") else "rw")
                for mount in self._container["volumeMounts"]]

    def _prepare(self, volume: dict[str, Any]) -> Path:
        if source := volume.get("persistentVolumeClaim"):
            claim = self._plane.core("GET", f"persistentvolumeclaims/{source['claimName']}")
            disk = self._plane.request(
                "GET", f"/api/v1/persistentvolumes/{claim['spec']['volumeName']}")
            return self._give_to_group(Path(disk["spec"]["hostPath"]["path"]), 0o2775)

        if source := volume.get("secret"):
            data = self._plane.core("GET", f"secrets/{source['secretName']}")["data"]
            files = {name: base64.b64decode(text).decode() for name, text in data.items()}
        else:
            source = volume["configMap"]
            files = self._plane.core("GET", f"configmaps/{source['name']}")["data"]
        folder = self._directory / volume["name"]
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (folder / name).write_text(text)
            self._give_to_group(folder / name, source["defaultMode"])
        return self._give_to_group(folder, 0o2755)

    def _give_to_group(self, path: Path, mode: int) -> Path:
        os.chown(path, 0, self._spec["securityContext"]["fsGroup"])
        path.chmod(mode)
        return path
