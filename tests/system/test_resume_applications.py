"""Real applications behind the shipped HAProxy, whose only change is a name with `resume:`."""

import pytest

from harness.chat import APPLICATIONS, Chat, freeze, kill, on_each_node, restart
from harness.marks import applications

pytestmark = applications

NOTHING = [[], [], []]


@pytest.fixture(params=APPLICATIONS)
def chat(request, shipped_balancer, tmp_path):
    with Chat(tmp_path, shipped_balancer, prefix="resume:") as chat:
        APPLICATIONS[request.param](chat)
        yield chat


def test_in_a_rolling_restart_every_user_hears_every_line_once(shipped_balancer, chat):
    outcome = on_each_node(restart, shipped_balancer, chat)

    assert outcome.missed == NOTHING
    assert outcome.repeated == NOTHING


def test_no_user_misses_a_line_when_each_node_is_killed(shipped_balancer, chat):
    assert on_each_node(kill, shipped_balancer, chat).missed == NOTHING


def test_users_hear_everything_within_five_seconds_when_a_node_freezes(shipped_balancer, chat):
    outcome = on_each_node(freeze, shipped_balancer, chat)

    assert outcome.missed == NOTHING
    assert outcome.longest_silence_s < 5
