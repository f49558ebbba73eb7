"""Keeps what the price list made of each reply. It is slow to load, and to price by."""

from promptablate.core.call import Reply
from promptablate.models.model import Model
from promptablate.models.prices import prices_of
from promptablate.store.packing import digest
from promptablate.store.transcripts import Transcripts


def cost_of(model: Model, reply: Reply, transcripts: Transcripts) -> float | None:
    prices = prices_of(model)
    if not prices.listing:
        return prices.of_reply(reply)
    counted = (reply.usage, reply.batched, reply.received, reply.is_filtered)
    key = f"cost {digest(f'{prices.listing} {counted}')}"
    if not (known := transcripts.row(key)):
        transcripts.put_row(key, known := [prices.of_reply(reply)])
    cost: float | None = known[0]
    return cost
