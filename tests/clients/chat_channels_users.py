"""Usage: python3 chat_channels_users.py LINES_PER_SECOND PORT...

One WebSocket user of the chat on each server. See README.md for what it prints.
"""

import asyncio
import itertools
import sys
import time

from websockets.client import WebSocketClientProtocol, connect


async def talk(socket: WebSocketClientProtocol, user: int, rate: float) -> None:
    for number in itertools.count():
        await socket.send(f"<{user}:{number}>")
        await asyncio.sleep(1 / rate)


async def listen(socket: WebSocketClientProtocol, user: int) -> None:
    while True:
        print("heard", await socket.recv(), user, time.monotonic(), flush=True)


async def chat(user: int, port: str, rate: float) -> None:
    async with connect(f"ws://127.0.0.1:{port}") as socket:
        await asyncio.gather(talk(socket, user, rate), listen(socket, user))


async def main(rate: str, *ports: str) -> None:
    await asyncio.gather(*(chat(user, port, float(rate)) for user, port in enumerate(ports)))


asyncio.run(main(*sys.argv[1:]))
