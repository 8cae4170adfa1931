"""A real memory limit: a control group below the test's own, which ends with the test."""

import os
import re
from pathlib import Path

import pytest

from .waiting import wait_until


def _own_group() -> tuple[Path, str]:
    """Returns the folder, and the name of the file that sets the limit."""
    groups = Path("/proc/self/cgroup").read_text()
    if version_1 := re.search(r"^\d+:memory:/(.*)$", groups, re.MULTILINE):
        return Path("/sys/fs/cgroup/memory", version_1[1]), "memory.limit_in_bytes"
    return Path("/sys/fs/cgroup", re.search(r"^0::/(.*)$", groups, re.MULTILINE)[1]), "memory.max"


class MemoryCap:
    """`prefix` runs a command under the cap. Skips the test where no group can be made."""

    def __init__(self, size: int) -> None:
        parent, limit = _own_group()
        self._folder = parent / f"fanbus-test-{os.getpid()}-{id(self)}"
        try:
            self._folder.mkdir()
            (self._folder / limit).write_text(str(size))
        except OSError as error:
            if self._folder.exists():
                self._folder.rmdir()
            pytest.skip(f"cannot make a memory cgroup: {error}")
        self.prefix = ["sh", "-c", 'echo $$ >"$0" && exec "$@"', self._folder / "cgroup.procs"]

    def __enter__(self) -> "MemoryCap":
        return self

    def __exit__(self, *exception: object) -> None:
        wait_until(lambda: not (self._folder / "cgroup.procs").read_text(), "the group is empty")
        self._folder.rmdir()
