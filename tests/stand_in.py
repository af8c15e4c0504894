"""Stand-in language models on loopback, which replay votes and inject faults."""

import asyncio
import json
import re
import threading
import time
from collections import Counter
from dataclasses import dataclass

from examples.stand_in import completion, start

PROMPT = "Judge this.\n{text}"
PRICE = {"input": 1.0, "output": 10.0}
CALL_COST = 0.0002
"""Of the stand-in's usual 100 tokens in and 10 out, at that price."""


@dataclass(frozen=True)
class Received:
    model: str
    item: int | None  # None for a test call
    body: dict
    headers: dict
    time: float


class StandIn:
    """An item is known by the `#7` in its text.

    `answer(received)` gives the reply, None to hang up, or a coroutine that gives one of those.
    """

    def __init__(self, answer=lambda _: completion("pass", 0.9)):
        self.answer, self.received = answer, []
        self.in_flight, self.most_in_flight = Counter(), Counter()

    def __enter__(self):
        ready = threading.Event()

        async def serve():
            self._loop, self._done = asyncio.get_running_loop(), asyncio.Event()
            server = await start(self._respond)
            self.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
            ready.set()
            await self._done.wait()
            server.close()

        self._thread = threading.Thread(target=asyncio.run, args=[serve()])
        self._thread.start()
        ready.wait()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._done.set)
        self._thread.join()

    def calls(self, model=None):
        """How often each voter was asked about each real item."""
        real = (one for one in self.received if one.item is not None and model in (None, one.model))
        return Counter((one.model, one.item) for one in real)

    def jury_file(self, path, voters, *, labels=("pass", "fail"), prompt=PROMPT, beliefs=False, **settings):
        """`voters` gives each its own settings. A voter's model has the voter's name."""
        lines = [
            f"labels = {_toml(list(labels))}",
            f"prompt = {_toml(prompt)}",
            f"beliefs = {_toml(beliefs)}",
        ]
        for name, own in (voters if isinstance(voters, dict) else {name: {} for name in voters}).items():
            own = {"url": self.url, "model": name, "price": PRICE, **settings, **own}
            lines.append(f"[voters.{_toml(name)}]")
            lines += [f"{key} = {_toml(value)}" for key, value in own.items() if value is not None]
        path.write_text("\n".join(lines))
        return path

    async def _respond(self, body, headers):
        model, found = body["model"], re.search(r"#(\d+)", body["messages"][-1]["content"])
        self.received.append(one := Received(model, found and int(found[1]), body, headers, time.monotonic()))
        self.in_flight[model] += 1
        self.most_in_flight[model] = max(self.most_in_flight[model], self.in_flight[model])
        try:
            reply = self.answer(one)
            return await reply if asyncio.iscoroutine(reply) else reply
        finally:
            self.in_flight[model] -= 1


def after(seconds, reply=None):
    return asyncio.sleep(seconds, reply)


def _toml(value):
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key} = {_toml(own)}' for key, own in value.items())} }}"
    return json.dumps(value)
