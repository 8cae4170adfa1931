"""Usage: BROKER_URL=... python3 channels_layer.py"""

import asyncio
import os

from channels_redis.core import RedisChannelLayer


async def main() -> None:
    layers = [RedisChannelLayer(hosts=[os.environ["BROKER_URL"]]) for _ in range(3)]
    names = [await layer.new_channel() for layer in layers]
    await layers[1].send(names[0], {"type": "direct"})
    print(await layers[0].receive(names[0]))

    for layer, name in zip(layers, names):
        await layer.group_add("room", name)
    await layers[0].group_discard("room", names[2])
    await layers[2].group_send("room", {"type": "group"})
    await layers[0].send(names[2], {"type": "alone"})
    for layer, name in zip(layers, names):
        print(await layer.receive(name))
    await layers[0].flush()


asyncio.run(main())
