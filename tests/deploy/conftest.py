"""These tests take fixed ports and make bridges, so only scripts/test-deploy may run them."""

import os

import pytest

pytest.register_assert_rewrite("harness", "rig")

from rig.containers import podman  # noqa: E402


@pytest.fixture(scope="module", autouse=True)
def no_leftovers():
    if "FANBUS_TEST_ISOLATED" not in os.environ:
        pytest.exit("run these tests with scripts/test-deploy", returncode=2)
    podman("rm", "--all", "--force", "--time=0")
    podman("volume", "prune", "--force")
    yield
    podman("rm", "--all", "--force", "--time=0")
