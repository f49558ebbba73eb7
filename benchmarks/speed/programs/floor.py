"""The floor: the openai SDK in a bare asyncio loop. It stores nothing and writes no report."""

import asyncio
import json
import sys
from pathlib import Path

from openai import AsyncOpenAI


async def main(url, concurrency):
    rows = map(json.loads, Path("questions.jsonl").read_text().splitlines())

    async def work(client):
        for row in rows:
            messages = [{"role": "user", "content": row["question"]}]
            reply = await client.chat.completions.create(model="x", messages=messages)
            assert row["answer"] in reply.choices[0].message.content

    async with AsyncOpenAI(base_url=url) as client:
        await asyncio.gather(*(work(client) for _ in range(concurrency)))


asyncio.run(main(sys.argv[1], int(sys.argv[2])))
