"""What the clients share that speak OpenAI's chat completions."""

from __future__ import annotations

import json
from abc import abstractmethod
from typing import Any

from client import Client, event_stream, fresh_id, strings
from script import Json, Reply


class ChatClient(Client):
    @abstractmethod
    def native(self, call: Json) -> tuple[str, Json]:
        """The client's own tool name and input for a step."""

    def is_inference(self, path: str) -> bool:
        return path.endswith("/chat/completions")

    def conversation(self, body: Json) -> Any:
        return body["messages"]

    def user_text(self, body: Json) -> str:
        return "\n".join(strings([m["content"] for m in body["messages"] if m["role"] == "user"]))

    def tool_names(self, body: Json) -> list[str]:
        return [tool[tool["type"]]["name"] for tool in body.get("tools", [])]

    def encode(self, reply: Reply, path: str, body: Json) -> tuple[str, str]:
        functions = ({"name": name, "arguments": json.dumps(args)} for name, args in map(self.native, reply.calls))
        calls = [
            {"index": index, "id": fresh_id("call"), "type": "function", "function": function}
            for index, function in enumerate(functions)
        ]
        message: Json = {"role": "assistant", **({"tool_calls": calls} if calls else {"content": reply.text})}
        end = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
        usage = {"prompt_tokens": 10, "completion_tokens": 10, "total_tokens": 20}
        head = {"id": fresh_id("chat"), "created": 0, "model": body["model"]}
        if not body.get("stream"):
            return "application/json", json.dumps({**head, "choices": [{**end, "message": message}], "usage": usage})
        head["object"] = "chat.completion.chunk"
        chunks = [
            {**head, "choices": [{"index": 0, "delta": message}]},
            {**head, "choices": [{**end, "delta": {}}], "usage": usage},
        ]
        content_type, frames = event_stream(chunks)
        return content_type, frames + "data: [DONE]\n\n"
