"""Puts what a connection received in a form in which two right answers are equal.

Redis leaves some orders to its hash tables, and HELLO names the server. Nothing else is let go.
"""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

from harness.resp import QUEUED, Aggregate, Error, as_dict

from .steps import Command


@dataclass
class Outcome:
    replies: list[Any]
    messages: list[Any]


def items_of(frame: Any) -> list[Any]:
    if isinstance(frame, Aggregate):
        return frame.items
    return frame if isinstance(frame, list) else []


def is_message(frame: Any) -> bool:
    return items_of(frame)[:1] in (["message"], ["pmessage"], ["smessage"])


def words_of(command: Command) -> list[str]:
    return [word.upper() for word in command[:2]]


def outcome(commands: list[Command], frames: list[Any]) -> Outcome:
    """`commands` is what the connection sent. The frames are changed in place.

    Messages are set apart from replies because in fanbus a message does not wait for a reply
    that waits for peers.
    """
    replies = [frame for frame in frames if not is_message(frame)]
    if len(commands) == 1 and words_of(commands[0])[-1].endswith("UNSUBSCRIBE"):
        _sort_confirmed_names(replies)
    _settle_replies(commands, replies)
    return Outcome(replies, _sort_pattern_messages([f for f in frames if is_message(f)]))


def _settle_replies(commands: list[Command], replies: list[Any]) -> None:
    queued = []
    for command, reply in zip(commands, replies):
        if reply == QUEUED:
            queued.append(command)
        elif isinstance(reply, Error):
            continue
        elif words_of(command) == ["EXEC"]:
            _settle_replies(queued, items_of(reply))
        elif words_of(command) in (["PUBSUB", "CHANNELS"], ["PUBSUB", "SHARDCHANNELS"]):
            items_of(reply).sort()
        elif words_of(command)[0] == "SCAN":
            reply[1].sort()
        elif words_of(command)[0] == "HELLO":
            _blank_identity(reply)


def _blank_identity(hello: Any) -> None:
    fields = as_dict(hello)
    for key in ("version", "id", "modules"):
        fields[key] = type(fields[key])()
    items_of(hello)[1::2] = fields.values()


def _sort_confirmed_names(replies: list[Any]) -> None:
    confirmations = [items for items in map(items_of, replies) if items]
    for confirmation, name in zip(confirmations, sorted(items[1] for items in confirmations)):
        confirmation[1] = name


def _sort_pattern_messages(messages: list[Any]) -> list[Any]:
    """Sorts the run of `pmessage` frames that one publish makes."""
    def publish_of(message: Any) -> list[str]:
        kind, *_, channel, payload = items_of(message)
        return [kind, channel, payload]

    return [message for _, run in groupby(messages, publish_of)
            for message in sorted(run, key=items_of)]
