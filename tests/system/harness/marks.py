"""Which tests suit which build and which machine."""

import os

import pytest

from .cluster import Program

applications = pytest.mark.applications
heavy = pytest.mark.heavy
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="network namespaces need root")


def is_sanitized(program: Program) -> bool:
    """A sanitizer's shadow memory and quarantine count towards a node's resident size."""
    code = program.path.read_bytes()
    return b"__asan_init" in code or b"__tsan_init" in code
