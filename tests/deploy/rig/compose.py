"""The real Compose on the real docker-compose.yml, with Podman's service as its engine."""

import json
from pathlib import Path
from typing import Mapping

from harness.process import REPOSITORY, Process, output_of, run
from harness.waiting import wait_until

from .containers import PATIENCE_S, podman

SOCKET = Path("/run/engine.sock")
# By the Dockerfile's target.
IMAGES = {None: "fanbus", "balancer": "fanbus-balancer"}


class Compose(Process):
    def __init__(self, directory: Path) -> None:
        super().__init__(directory, ["podman", "system", "service", "--time=0", f"unix://{SOCKET}"])

    def start(self) -> None:
        super().start()
        wait_until(lambda: SOCKET.exists() or self.assert_alive(), "the engine listens")
        project = json.loads(self("config", "--format=json"))
        for name, service in project["services"].items():
            build = service["build"]
            assert Path(build["context"], build["dockerfile"]) == REPOSITORY / "deploy/Dockerfile"
            podman("tag", IMAGES[build.get("target")], f"{project['name']}-{name}")

    def __call__(self, *arguments: str, env: Mapping[str, str] = {}) -> str:
        # Named, so that a developer's own override file and .env stay out.
        return output_of("docker-compose", "--file=docker-compose.yml", "--env-file=/dev/null",
                         *arguments, cwd=REPOSITORY, timeout_s=PATIENCE_S,
                         env={"DOCKER_HOST": f"unix://{SOCKET}", **env})

    def shell(self, script: str) -> str:
        """Runs commands as a user would, but in a folder of the test's."""
        docker = (f"docker() {{ docker-compose --file='{REPOSITORY}/docker-compose.yml' "
                  '--env-file=/dev/null "${@:2}"; }\n')
        return output_of("bash", "-ec", docker + script, cwd=self.directory, timeout_s=PATIENCE_S,
                         env={"DOCKER_HOST": f"unix://{SOCKET}"})

    def up(self, *arguments: str, env: Mapping[str, str] = {}) -> None:
        self("up", "--detach", "--no-build", "--pull=never", *arguments, env=env)

    def containers(self, *services: str) -> list[str]:
        return self("ps", "--quiet", *services).split()


def is_healthy(container: str) -> bool:
    """Runs the container's health check, which Podman leaves to systemd to schedule."""
    return run("podman", "healthcheck", "run", container).returncode == 0
