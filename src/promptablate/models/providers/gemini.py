"""`gemini/`: Google's models, at their OpenAI-compatible address."""

from promptablate.models.chat_completions import ChatModel


class GeminiModel(ChatModel):
    own_address = "https://generativelanguage.googleapis.com/v1beta/openai"
    own_key_env = "GEMINI_API_KEY"
    price_list = "google"
    has_seed = False
