"""Loads a Hugging Face model onto the best device, in the form that runs fastest there."""

import os
import sys
from typing import Any

import torch

# On a CPU, a model up to this size runs in float32, where its replies hardly ever depend on which
# calls share a batch. A larger one keeps its own precision, for half the memory.
FLOAT32_PARAMETERS = 1_000_000_000


def load(model_id: str) -> tuple[Any, Any, str]:
    """The model, its tokenizer and its id with the commit. None of its own code is run."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub.utils.tqdm import enable_progress_bars
    from transformers import AutoModelForCausalLM, AutoTokenizer
    from transformers.utils import logging
    from transformers.utils.hub import resolve_revision

    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    if sys.stderr.isatty():
        # A first download takes minutes, and would look like a hang.
        enable_progress_bars()
    revision = resolve_revision(model_id, None)
    source: dict[str, Any] = {"revision": revision, "trust_remote_code": False}
    model: Any = AutoModelForCausalLM.from_pretrained(model_id, **source)
    tokenizer = AutoTokenizer.from_pretrained(model_id, **source)
    commit = getattr(revision, "resolved", None)
    name = f"{model_id}@{commit[:7]}" if commit else model_id
    if device := torch.accelerator.current_accelerator(check_available=True):
        model = model.to(device)
    elif model.num_parameters() <= FLOAT32_PARAMETERS:
        model = model.float()
    return model.eval().requires_grad_(False), tokenizer, name


def pack_weights(model: Any) -> None:
    """Lays out linear layers once for oneDNN, which otherwise does so in every product."""
    if model.device.type != "cpu" or torch.backends.cpu.get_cpu_capability()[:3] != "AVX":
        return
    for parent in list(model.modules()):
        for name, child in list(parent.named_children()):
            if type(child) is torch.nn.Linear:
                try:
                    setattr(parent, name, _PackedLinear(child))
                except (AttributeError, RuntimeError):
                    # This build of PyTorch, or this processor, cannot do it for these weights.
                    return


class _PackedLinear(torch.nn.Module):
    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.data, 64)
        self.bias = linear.bias

    def forward(self, inputs: torch.Tensor) -> Any:
        return torch.ops.mkldnn._linear_pointwise(inputs, self.weight, self.bias, "none", [], "")
