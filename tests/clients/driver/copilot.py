"""Copilot CLI, offline, with a provider of its user's own."""

from __future__ import annotations

from chat import ChatClient
from script import Json


class Copilot(ChatClient):
    def environment(self, url: str) -> dict[str, str]:
        return {
            "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
            "COPILOT_MODEL": self.scenario.get("model", "scripted"),
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
        }

    def arguments(self, url: str, prompt: str, resume: bool) -> list[str]:
        args = [f"--prompt={prompt}"] + (["--allow-all-tools"] if self.approves_tools else [])
        return args + (["--continue"] if resume else []) + self.extra_arguments

    def native(self, call: Json) -> tuple[str, Json]:
        match call["tool"]:
            case "shell":
                args: Json = {"command": call["command"], "description": "Scripted"}
                if "timeout_ms" in call:
                    args["initial_wait"] = call["timeout_ms"] / 1000
                if call.get("background"):
                    args["mode"] = "async"
                return "bash", args
            case "read":
                return "view", {"path": self.path_of(call)}
            case "write":
                return "create", {"path": self.path_of(call), "file_text": call["content"]}
            case "edit":
                return "edit", {"path": self.path_of(call), "old_str": call["old"], "new_str": call["new"]}
            case "mcp":
                return f"{call['server']}-{call['name']}", call.get("input", {})
            case "subagent":
                task = {"name": "scripted", "description": "Scripted task", "prompt": call["prompt"]}
                return "task", {**task, "agent_type": "general-purpose"}
            case "raw":
                return call["name"], call["input"]
        raise ValueError(f"unknown tool in step: {call}")
