"""A steady load that runs while a test does something to the cluster."""

from typing import Sequence

from .cluster import Node
from .streams import Stream
from .waiting import wait_until

KIB = 1024
MIB = 1024 * KIB

# What a reply may wait for a sick member with the default member-timeout, once and otherwise.
ONE_WAIT_S = 1.5
NO_WAIT_S = 0.5


class Traffic:
    """A publisher and a checked subscriber on each of `nodes`, and a subscriber on `listeners`.

    The end of the `with` block asserts that each subscriber got everything and is still connected.
    """

    def __init__(self, nodes: Sequence[Node], listeners: Sequence[Node] = (),
                 channel: str = "traffic") -> None:
        self.stream = Stream(channel, size=256)
        self.checkers = [self.stream.checker(node) for node in [*nodes, *listeners]]
        self.publishers = [self.stream.publisher(node) for node in nodes]

    def __enter__(self) -> "Traffic":
        for publisher in self.publishers:
            publisher.start_steady()
        self.flow()
        return self

    def __exit__(self, failure: type | None, *details: object) -> None:
        if failure:
            return
        self.flow()
        for publisher in self.publishers:
            publisher.stop()
        for checker in self.checkers:
            checker.expect_all(*self.publishers)
        print(f"longest waits: {self.longest_wait_s():.3f} s, then {self.next_wait_s():.3f} s")

    def flow(self, messages: int = 100) -> None:
        """Waits until each publisher has had that many more answered."""
        goals = {publisher: publisher.answered + messages for publisher in self.publishers}
        wait_until(lambda: all(publisher.answered >= goal for publisher, goal in goals.items()),
                   "publishes are answered")

    def longest_wait_s(self) -> float:
        return max(max(publisher.waits_s) for publisher in self.publishers)

    def next_wait_s(self) -> float:
        """The longest wait once each publisher's longest is left out."""
        return max(sorted(publisher.waits_s)[-2] for publisher in self.publishers)

    def counts(self) -> set[int]:
        """Every count that a reply has given."""
        return {count for publisher in self.publishers for count in publisher.counts}


def assert_counted_everywhere(nodes: Sequence[Node]) -> None:
    """Asserts that a short load on all of `nodes` reaches, and counts, a subscriber on each."""
    with Traffic(nodes, channel="everywhere") as traffic:
        pass
    assert traffic.counts() == {len(nodes)}
    for checker in traffic.checkers:
        checker.close()
