"""`deepseek/`."""

from typing import Any

from promptablate.models.chat_completions import ChatModel


class DeepSeekModel(ChatModel):
    own_address = "https://api.deepseek.com"
    own_key_env = "DEEPSEEK_API_KEY"
    price_list = "deepseek"
    has_seed = False

    def reasoning_fields(self, reasoning: str) -> dict[str, Any]:
        thinking = {"thinking": {"type": "disabled" if reasoning == "off" else "enabled"}}
        return thinking | ({} if reasoning in ("on", "off") else {"reasoning_effort": reasoning})
