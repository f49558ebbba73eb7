"""The batching of `local/` beside transformers' own continuous batching, on the same prompts.

    python benchmarks/local_batching.py

Both decode greedily in float32, each run in a process of its own. The clock starts once the model
is loaded and has answered one prompt. Contenders take turns, and the median is shown. Exits with 1
unless ours is 1.3 times as fast as the library at its best, which is what earns it its code.
"""

import argparse
import asyncio
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from statistics import median

from local_speed import MAX_TOKENS, problems_and_templates

LEAST_RATIO = 1.3
CACHE_TOKENS = 32_768


def ours(model_id, prompts):
    from promptablate.core.call import Message, Request
    from promptablate.models.inference.client import LocalClient

    provider = LocalClient(model_id)

    async def complete(texts, limit):
        requests = [Request((Message("user", text),), max_tokens=limit) for text in texts]
        return await asyncio.gather(*map(provider.complete, requests))

    asyncio.run(complete(["Hi"], 2))
    start = time.perf_counter()
    replies = asyncio.run(complete(prompts, MAX_TOKENS))
    return time.perf_counter() - start, [reply.text for reply in replies]


def library(model_id, prompts, page, batch_tokens, calls):
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(model_id)
    model = transformers.AutoModelForCausalLM.from_pretrained(model_id, dtype=torch.float32)

    def complete(texts, limit):
        chats = [[{"role": "user", "content": text}] for text in texts]
        inputs = tokenizer.apply_chat_template(chats, add_generation_prompt=True)["input_ids"]
        decoding = transformers.GenerationConfig(
            max_new_tokens=limit, do_sample=False, eos_token_id=tokenizer.eos_token_id
        )
        batching = transformers.ContinuousBatchingConfig(
            page_size=page,
            num_blocks=CACHE_TOKENS // page,
            max_batch_tokens=batch_tokens,
            max_requests_per_batch=calls,
        )
        outputs = model.generate_batch(inputs, decoding, batching).values()
        return [tokenizer.decode(o.generated_tokens, skip_special_tokens=True) for o in outputs]

    complete(["Hi"], 2)
    start = time.perf_counter()
    replies = complete(prompts, MAX_TOKENS)
    return time.perf_counter() - start, replies


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--questions", type=int, default=16)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--library", nargs="+", default=["32:512:48"],
                        metavar="PAGE:TOKENS:CALLS", help="its settings to try")  # fmt: skip
    args = parser.parse_args()
    rows, templates = problems_and_templates(args.questions)
    prompts = [text.format(question=row[0]) for row in rows for text in templates.values()]

    contenders = {"promptablate": (ours,)}
    contenders |= {f"transformers {s}": (library, *map(int, s.split(":"))) for s in args.library}
    seconds, replies = {name: [] for name in contenders}, {}
    for _ in range(args.runs):
        for name, (function, *settings) in contenders.items():
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                took, replies[name] = pool.submit(function, args.model, prompts, *settings).result()
            seconds[name].append(took)
            print(f"{name}: {took:.1f} s", file=sys.stderr)

    print("| Engine | Seconds | Replies equal to ours |\n|---|--:|--:|")
    for name, times in seconds.items():
        equal = sum(a == b for a, b in zip(replies[name], replies["promptablate"], strict=True))
        spread = f"{median(times):.1f} ({min(times):.1f}–{max(times):.1f})"
        print(f"| {name} | {spread} | {equal} of {len(prompts)} |")
    own, *others = map(median, seconds.values())
    print(f"Ours is {min(others) / own:.2f} times as fast as the library's best.")
    sys.exit(min(others) / own < LEAST_RATIO)


if __name__ == "__main__":
    main()
