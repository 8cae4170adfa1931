"""A real etcd, API server, controller manager and scheduler."""

import json
import secrets
import ssl
import urllib.request
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from harness.process import REPOSITORY, Process, output_of, run
from harness.waiting import wait_until

from .containers import PATIENCE_S

SERVER = "https://127.0.0.1:6443"
NAMESPACE = "messaging"
CONTROLLERS = ["statefulset", "endpointslice", "serviceaccount", "persistentvolume-binder",
               "persistentvolumeclaim-protection", "garbage-collector", "disruption"]
# There is no kubelet for `kubectl exec [-i] POD -- COMMAND` to go through.
KUBECTL = """kubectl() {
    [[ $1 == exec ]] || { command kubectl "$@"; return; }
    local options=()
    [[ $2 != -i ]] || { options=(-i); shift; }
    podman exec "${options[@]}" "$(podman ps --quiet --filter "label=pod=$2")" "${@:4}"
}
"""


class ControlPlane(ExitStack):
    def __init__(self, directory: Path) -> None:
        super().__init__()
        self._directory = directory
        self._token = secrets.token_hex()
        self._certificate = directory / "kube-apiserver/apiserver.crt"
        self.env = {"KUBECONFIG": str(directory / "kubeconfig"),
                    "KUBECACHEDIR": str(directory / "cache")}

    def start(self) -> None:
        self._write_credentials()
        (self._directory / "deploy").symlink_to(REPOSITORY / "deploy")
        self._start("etcd", "--listen-client-urls=http://127.0.0.1:2379",
                    "--advertise-client-urls=http://127.0.0.1:2379")
        self._start("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--cert-dir=.",
                    "--bind-address=127.0.0.1", "--advertise-address=10.96.0.1",
                    "--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/24",
                    "--token-auth-file=../tokens", "--authorization-mode=RBAC",
                    "--service-account-issuer=test", "--service-account-key-file=../key",
                    "--service-account-signing-key-file=../key",
                    "--disable-admission-plugins=TaintNodesByCondition")
        wait_until(lambda: run("kubectl", "get", "--raw=/readyz", env=self.env).returncode == 0,
                   "the API server is ready", PATIENCE_S)
        client = [f"--kubeconfig={self.env['KUBECONFIG']}", "--leader-elect=false",
                  "--secure-port=0"]
        self._start("kube-scheduler", *client)
        self._start("kube-controller-manager", *client, "--flex-volume-plugin-dir=plugins",
                    "--controllers=" + ",".join(f"{name}-controller" for name in CONTROLLERS))
        self.request("POST", "/api/v1/namespaces", {"metadata": {"name": NAMESPACE, "labels": {
            "pod-security.kubernetes.io/enforce": "restricted"}}})

    def shell(self, script: str) -> str:
        """Runs commands as a user of the namespace would, in a folder that has `deploy`."""
        return output_of("bash", "-euo", "pipefail", "-c", KUBECTL + script, env=self.env,
                         cwd=self._directory, timeout_s=PATIENCE_S)

    def request(self, method: str, path: str, body: object = None) -> Any:
        kind = "strategic-merge-patch+json" if method == "PATCH" else "json"
        request = urllib.request.Request(
            SERVER + path, body and json.dumps(body).encode(), method=method,
            headers={"Authorization": f"Bearer {self._token}",
                     "Content-Type": f"application/{kind}"})
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}),
            urllib.request.HTTPSHandler(context=ssl.create_default_context(
                cafile=self._certificate)))
        with opener.open(request, timeout=PATIENCE_S) as response:
            return json.load(response)

    def core(self, method: str, resource: str, body: object = None) -> Any:
        return self.request(method, f"/api/v1/namespaces/{NAMESPACE}/{resource}", body)

    def addresses(self, service: str) -> list[str]:
        """Returns the addresses that a Service leads to."""
        slices = self.request("GET", f"/apis/discovery.k8s.io/v1/namespaces/{NAMESPACE}/"
                              f"endpointslices?labelSelector=kubernetes.io/service-name={service}")
        return sorted(endpoint["addresses"][0] for part in slices["items"]
                      for endpoint in part["endpoints"] or [] if endpoint["conditions"]["ready"])

    def _start(self, program: str, *arguments: str) -> None:
        self.enter_context(Process(self._directory / program, [program, *arguments]))

    def _write_credentials(self) -> None:
        output_of("openssl", "genrsa", "-out", self._directory / "key")
        (self._directory / "tokens").write_text(f"{self._token},admin,admin,system:masters\n")
        Path(self.env["KUBECONFIG"]).write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": {
                "server": SERVER, "certificate-authority": str(self._certificate)}}],
            "users": [{"name": "test", "user": {"token": self._token}}],
            "contexts": [{"name": "test", "context": {
                "cluster": "test", "user": "test", "namespace": NAMESPACE}}]}))
