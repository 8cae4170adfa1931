"""Podman, with the images that scripts/test-deploy has built."""

import json
from typing import Any

from harness.process import output_of

# Starting a container is slow on a busy machine, and some commands start several.
PATIENCE_S = 180.0


def podman(*arguments: object) -> str:
    return output_of("podman", *arguments, timeout_s=PATIENCE_S).strip()


def inspect(container: str) -> dict[str, Any]:
    return json.loads(podman("container", "inspect", container))[0]


def address_of(container: str) -> str:
    (network,) = inspect(container)["NetworkSettings"]["Networks"].values()
    return network["IPAddress"]
