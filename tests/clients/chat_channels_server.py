"""Usage: python3 chat_channels_server.py BROKER_PORT NAME PORT

One Django Channels server of a chat. See README.md for what it prints.
"""

import sys
from typing import Any

import redis
from channels.generic.websocket import AsyncWebsocketConsumer
from daphne.server import Server
from django.conf import settings


class Chat(AsyncWebsocketConsumer):
    groups = ["chat"]

    async def receive(self, text_data: str) -> None:
        try:
            await self.channel_layer.group_send("chat", {"type": "line", "text": text_data})
        except redis.ConnectionError as error:
            print("unanswered", text_data, error, flush=True)
        else:
            print("answered", text_data, flush=True)

    async def line(self, event: dict[str, Any]) -> None:
        await self.send(event["text"])


def main(broker_port: str, name: str, port: str) -> None:
    settings.configure(CHANNEL_LAYERS={"default": {
        "BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer",
        "CONFIG": {"hosts": [f"redis://127.0.0.1:{broker_port}?client_name={name}"]},
    }})
    Server(Chat.as_asgi(), endpoints=[f"tcp:port={port}:interface=127.0.0.1"],
           ready_callable=lambda: print("listening", flush=True)).run()


main(*sys.argv[1:])
