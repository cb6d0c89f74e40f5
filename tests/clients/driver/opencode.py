"""OpenCode, with a provider that is compatible with OpenAI's."""

from __future__ import annotations

import json

from chat import ChatClient
from client import DUMMY_KEY
from script import Json


class OpenCode(ChatClient):
    def environment(self, url: str) -> dict[str, str]:
        model = self.scenario.get("model", "scripted")
        options = {"baseURL": f"{url}/v1", "apiKey": DUMMY_KEY}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {model: {}}}
        quiet = ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
        return {
            "OPENCODE_CONFIG_CONTENT": json.dumps({"provider": {"local": provider}, "model": f"local/{model}"}),
            # It installs a package at each start, and would wait for the registry.
            "npm_config_offline": "true",
            "PWD": str(self.project),
            **{f"OPENCODE_DISABLE_{what}": "1" for what in quiet},
        }

    def arguments(self, url: str, prompt: str, resume: bool) -> list[str]:
        return ["run", prompt] + (["--continue"] if resume else []) + self.extra_arguments

    def native(self, call: Json) -> tuple[str, Json]:
        match call["tool"]:
            case "shell":
                limit = {"timeout": call["timeout_ms"]} if "timeout_ms" in call else {}
                return "bash", {"command": call["command"], "description": "Scripted", **limit}
            case "read":
                return "read", {"filePath": self.path_of(call)}
            case "write":
                return "write", {"filePath": self.path_of(call), "content": call["content"]}
            case "edit":
                return "edit", {"filePath": self.path_of(call), "oldString": call["old"], "newString": call["new"]}
            case "mcp":
                return f"{call['server']}_{call['name']}", call.get("input", {})
            case "subagent":
                return "task", {"description": "Scripted task", "prompt": call["prompt"], "subagent_type": "general"}
            case "raw":
                return call["name"], call["input"]
        raise ValueError(f"unknown tool in step: {call}")
