import asyncio

from channels_redis.pubsub import RedisPubSubChannelLayer

from chat.events import WORKERS, Wake
from chat.events.bridge import Bridge


async def test_a_busy_bridge_stops_whenever_it_is_cancelled(services):
    for moment in range(40):
        layer = RedisPubSubChannelLayer(hosts=[services[1].url])
        bridge = Bridge(layer)
        for _ in range(100):
            bridge.send(WORKERS, Wake())
        running = asyncio.create_task(bridge.run())
        for _ in range(moment * 7):
            await asyncio.sleep(0)

        running.cancel()

        assert (await asyncio.wait([running], timeout=5))[0], moment
        await layer.flush()
