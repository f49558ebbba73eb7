"""Loads a Hugging Face model onto the best device."""

import os
import sys
from typing import Any

import torch

from promptablate.models.inference.internals import pin_revision

# On a CPU, a model up to this size runs in float32, where its replies hardly ever depend on which
# calls share a batch. A larger one keeps its own precision, for half the memory.
FLOAT32_PARAMETERS = 1_000_000_000


def load(model_id: str) -> tuple[Any, Any, str]:
    """The model, its tokenizer and its id with the commit. None of its own code is run."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub.utils.tqdm import enable_progress_bars
    from transformers import AutoModelForCausalLM, AutoTokenizer
    from transformers.utils import logging

    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    if sys.stderr.isatty():
        # A first download takes minutes, and would look like a hang.
        enable_progress_bars()
    revision, commit = pin_revision(model_id)
    source: dict[str, Any] = {"revision": revision, "trust_remote_code": False}
    model: Any = AutoModelForCausalLM.from_pretrained(model_id, **source)
    tokenizer = AutoTokenizer.from_pretrained(model_id, **source)
    name = f"{model_id}@{commit[:7]}" if commit else model_id
    if device := torch.accelerator.current_accelerator(check_available=True):
        model = model.to(device)
    elif model.num_parameters() <= FLOAT32_PARAMETERS:
        model = model.float()
    return model.eval().requires_grad_(False), tokenizer, name
