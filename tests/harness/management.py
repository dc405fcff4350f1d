"""RabbitMQ's management API, used as its web pages use it."""

import json

from tests.harness.waiting import eventually


def deliveries_in(message):
    """How many deliveries a work message or a dead letter names. The releases wrote `key` and `more`."""
    return len(message["keys"]) if "keys" in message else 1 + len(message.get("more", ()))


class Management:
    def __init__(self, http, rabbitmq, prefix):
        self._http = http
        self._rabbitmq = rabbitmq
        self._prefix = prefix

    async def request(self, method, path, body=None):
        url = self._rabbitmq.management_url.replace("//", f"//{self._rabbitmq.user}:{self._rabbitmq.password}@")
        async with self._http.request(method, f"{url}/api/{path}", json=body) as reply:
            assert reply.status < 300 or reply.status == 404, await reply.text()
            return json.loads(await reply.read() or "null") if reply.status < 300 else None

    async def queues(self):
        """Without the temporary inboxes of tunnels, which belong to a connection."""
        every = await self.request("GET", "queues?disable_stats=true")
        return {
            q["name"].removeprefix(f"{self._prefix}."): q
            for q in every
            if q["name"].startswith(f"{self._prefix}.") and not q["exclusive"]
        }

    async def wait_for_queues(self, names):
        async def declared():
            return set(names) <= (await self.queues()).keys()

        await eventually(declared, every=0.2)

    async def look(self, queue, count=1000):
        """The UI's "Get messages", in its default mode."""
        body = {"count": count, "ackmode": "ack_requeue_true", "encoding": "auto"}
        return await self.request("POST", f"queues/%2F/{self._prefix}.{queue}/get", body) or []

    async def wait_for_depth(self, queue, depth, timeout=30):
        """`depth` counts deliveries, of which a message may name several."""

        async def seen():
            messages = await self.look(queue, depth + 1)
            return sum(deliveries_in(json.loads(each["payload"])) for each in messages) == depth and [messages]

        return (await eventually(seen, timeout, every=0.2))[0]

    async def move(self, source, target):
        """The UI's "Move messages"."""
        shovel = {
            "src-uri": "amqp:///%2F",
            "src-queue": f"{self._prefix}.{source}",
            "src-delete-after": "queue-length",
            "dest-uri": "amqp:///%2F",
            "dest-queue": f"{self._prefix}.{target}",
            "ack-mode": "on-confirm",
        }
        await self.request("PUT", f"parameters/shovel/%2F/move-{self._prefix}", {"value": shovel})

    async def publish(self, queue, payload):
        body = {"properties": {}, "routing_key": f"{self._prefix}.{queue}", "payload": payload}
        await self.request("POST", "exchanges/%2F/amq.default/publish", body | {"payload_encoding": "string"})

    async def purge(self, queue):
        await self.request("DELETE", f"queues/%2F/{self._prefix}.{queue}/contents")

    async def delete(self, queue):
        await self.request("DELETE", f"queues/%2F/{self._prefix}.{queue}")

    async def delete_all(self):
        for queue in await self.queues():
            await self.delete(queue)
