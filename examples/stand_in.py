"""A stand-in for the providers of language models, on loopback. It speaks the chat completions API.

Run as a program, it plays the made-up models of the walk-through, which so needs no key and costs
nothing. The tests and benchmarks give it answers and faults of their own.
"""

import asyncio
import json
import math
import random
import re
import sys
from contextlib import suppress


def http_reply(body, status=200, headers=None):
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    fields = {"Content-Type": "application/json", "Content-Length": len(content), **(headers or {})}
    lines = [f"HTTP/1.1 {status} -", *(f"{name}: {value}" for name, value in fields.items())]
    return "\r\n".join([*lines, "", ""]).encode() + content


def completion(vote, probability=None, *, agreement=None, tokens=(100, 10), **choice):
    """The reply of a model that votes so. `choice` replaces parts of it."""
    content = json.dumps({"vote": vote} | ({} if agreement is None else {"agreement": agreement}))
    if probability is not None:
        pieces = zip(content.partition(f'"{vote}')[::2], ('"', ""), strict=True)
        before, after = ({"token": piece + quote, "logprob": 0.0} for piece, quote in pieces)
        choice["logprobs"] = {"content": [before, {"token": vote, "logprob": math.log(probability)}, after]}
    choice = {"message": {"role": "assistant", "content": content}, "finish_reason": "stop", **choice}
    usage = {"prompt_tokens": tokens[0], "completion_tokens": tokens[1]}
    return http_reply({"choices": [choice], "usage": usage})


async def start(respond, port=0):
    """`respond` is given each request's JSON and headers, and returns the reply, or None to hang up."""

    async def converse(reader, writer):
        with suppress(ConnectionError, asyncio.IncompleteReadError, asyncio.CancelledError):
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).decode()
                headers = {name.lower(): value for name, value in re.findall(r"\n(.+?): (.*)\r", head)}
                request = json.loads(await reader.readexactly(int(headers["content-length"])))
                if (reply := await respond(request, headers)) is None:
                    break
                writer.write(reply)
                await writer.drain()
        writer.close()

    return await asyncio.start_server(converse, "127.0.0.1", port, backlog=2048)


SKILLS = {"tiny": 0.9, "small": 1.2, "medium": 1.4, "large": 1.6}


async def judge_a_sum(request, _headers):
    """Each model sees the truth through noise, of which a part is the same for all of them."""
    prompt, skill = request["messages"][-1]["content"], SKILLS[request["model"]]
    *terms, total = [int(number) for number in re.findall(r"\d+", prompt)] or [0]
    shared, own = random.Random(prompt).gauss(0, 0.5), random.Random(prompt + request["model"]).gauss()
    log_odds = 1.6 * skill * ((skill if sum(terms) == total else -skill) + shared + own)
    return completion("pass" if log_odds > 0 else "fail", 1 / (1 + math.exp(-abs(log_odds))))


async def main(port):
    await (await start(judge_a_sum, port)).serve_forever()


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        asyncio.run(main(int(sys.argv[1])))
