"""An OpenAI-compatible loopback server, light because it shares its cores with the client."""

import asyncio
import json
import re
import threading

CONTENT_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
QUESTION = re.compile(rb"What is (\d+) minus")


def response(status, body):
    data = json.dumps(body).encode()
    head = f"HTTP/1.1 {status}\r\nContent-Type: application/json\r\nContent-Length: {len(data)}"
    return f"{head}\r\n\r\n".encode() + data


class Server:
    """Gives every call the same reply after the same delay, and counts what it was asked."""

    def __init__(self):
        self.reset(reply="", delay=0)
        loop = asyncio.new_event_loop()
        listener = loop.run_until_complete(
            asyncio.start_server(self._serve, "127.0.0.1", 0, backlog=1024)
        )
        self.url = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}/v1"
        threading.Thread(target=loop.run_forever, daemon=True).start()

    def reset(self, reply, delay):
        message = {"role": "assistant", "content": reply}
        completion = {
            "id": "benchmark",
            "object": "chat.completion",
            "created": 0,
            "model": "x",
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 20, "completion_tokens": 4, "total_tokens": 24},
        }
        self._completion = response("200 OK", completion)
        self._delay = delay
        self._in_flight = self.most_in_flight = self.calls = 0
        self.questions = set()

    async def _serve(self, reader, writer):
        try:
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                length = CONTENT_LENGTH.search(head)
                body = await reader.readexactly(int(length[1])) if length else b""
                if head.startswith(b"POST /v1/chat/completions "):
                    writer.write(await self._complete(body))
                else:
                    writer.write(response("404 Not Found", {"error": {"message": "Not found"}}))
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    async def _complete(self, body):
        self.calls += 1
        self.questions.update(QUESTION.findall(body))
        self._in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self._in_flight)
        await asyncio.sleep(self._delay)
        self._in_flight -= 1
        return self._completion
