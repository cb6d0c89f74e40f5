#!/usr/bin/env python3
"""Run a real coding-agent client against a scripted model and record what the model saw.

The client runs headless, with an emptied environment, inside new network and PID
namespaces: it can reach only the scripted server, and nothing it starts outlives the run.
Linux only. ../README.md describes the scenario and the record.
"""

from __future__ import annotations

import argparse
import json
import os
import pwd
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import server
from claude import Claude
from client import Client
from codex import Codex
from copilot import Copilot
from gemini import Gemini
from opencode import OpenCode
from script import Json, Script

CLIENTS: dict[str, type[Client]] = {"claude": Claude, "codex": Codex, "gemini": Gemini, "copilot": Copilot, "opencode": OpenCode}
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"


def parse_arguments() -> argparse.Namespace:
    def absolute(text: str) -> Path:
        return Path(text).resolve()

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("client", choices=CLIENTS)
    for flag, text in {
        "--clients": "directory given to install.sh",
        "--home": "throwaway HOME that holds the hook and MCP settings under test",
        "--project": "directory the agent works in",
        "--scenario": "JSON file with the prompts and the scripted tool calls",
        "--out": "where to write the JSON record",
    }.items():
        parser.add_argument(flag, type=absolute, required=True, help=text)
    parser.add_argument(
        "--path", type=absolute, action="append", default=[], help="prepend to PATH"
    )
    parser.add_argument("--timeout", type=float, default=120, help="seconds per client process")
    args = parser.parse_args()
    if args.home == Path(pwd.getpwuid(os.getuid()).pw_dir).resolve():
        parser.error("--home must be a throwaway directory, not your own home")
    return args


def isolate() -> None:
    """Restart this program as PID 1 of new namespaces whose only interface is loopback."""
    if os.getpid() == 1 and [name for _, name in socket.if_nameindex()] == ["lo"]:
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        return
    if os.environ.get("DRIVE_ISOLATED"):
        sys.exit("drive.py: the new network namespace has more than loopback; not running")
    node = shutil.which("node") or sys.exit("drive.py: node is not on PATH")
    unshare = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if os.getuid() != 0:
        unshare.append("--map-root-user")
    env = {"PATH": f"{Path(node).parent}:{SYSTEM_PATH}", "DRIVE_ISOLATED": "1"}
    os.execvpe("unshare", [*unshare, sys.executable, "-B", *sys.argv], env)


def group_by_process(client: Client) -> list[list[tuple[int, Json]]]:
    groups: list[list[tuple[int, Json]]] = []
    for index, turn in enumerate(client.scenario["turns"]):
        if not (groups and client.streams_prompts and turn.get("session", "same") == "same"):
            groups.append([])
        groups[-1].append((index, turn))
    return groups


def run_process(
    client: Client,
    script: Script,
    turns: list[tuple[int, Json]],
    url: str,
    args: argparse.Namespace,
) -> Json:
    first_index, first = turns[0]
    resume = first.get("session", "same" if first_index else "new") != "new"
    argv = [str(client.binary), *client.arguments(url, first["prompt"], resume)]
    env = {
        "HOME": str(client.home),
        "TMPDIR": str(client.home / "tmp"),
        "PATH": ":".join([*map(str, args.path), os.environ["PATH"]]),
        "SHELL": "/bin/bash",
        "LANG": "C.UTF-8",
        "TERM": "dumb",
        **client.environment(url),
        **client.scenario.get("env", {}),
    }
    stdout: list[str] = []
    unplayed: list[str] = []
    script.begin_turn(first_index, first)
    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryFile("w+", errors="replace") as stderr,
        subprocess.Popen(
            argv, cwd=client.project, env=env, text=True, errors="replace",
            stdin=pipe, stdout=pipe, stderr=stderr, start_new_session=True,
        ) as process,
    ):  # fmt: skip
        assert process.stdin and process.stdout
        watchdog = threading.Timer(args.timeout, os.killpg, (process.pid, 9))
        watchdog.start()
        try:
            for index, turn in turns if client.streams_prompts else []:
                if index != first_index:
                    unplayed += script.unplayed()
                    script.begin_turn(index, turn)
                message = {"type": "user", "message": {"role": "user", "content": turn["prompt"]}}
                print(json.dumps(message), file=process.stdin, flush=True)
                for line in process.stdout:
                    stdout.append(line)
                    if line.startswith("{") and json.loads(line).get("type") == "result":
                        break
                else:
                    break  # the client has exited
            process.stdin.close()
            stdout.extend(process.stdout)
            process.wait()
        finally:
            watchdog.cancel()
        stderr.seek(0)
        return {
            "argv": argv,
            "exit_code": process.returncode,
            "unplayed": unplayed + script.unplayed(),
            "stdout": "".join(stdout),
            "stderr": stderr.read(),
        }


def main() -> int:
    args = parse_arguments()
    isolate()
    (args.home / "tmp").mkdir(parents=True, exist_ok=True)
    binary = args.clients / "node_modules" / ".bin" / args.client
    scenario = json.loads(args.scenario.read_text())
    client = CLIENTS[args.client](binary, args.home, args.project, scenario)
    script = Script()
    url = f"http://127.0.0.1:{server.start(client, script).server_port}"
    runs = [run_process(client, script, turns, url, args) for turns in group_by_process(client)]
    record = {"client": args.client, "runs": runs, "requests": script.requests}
    args.out.write_text(json.dumps(record, indent=1) + "\n")

    failed = [run for run in runs if run["exit_code"] != 0 or run["unplayed"]]
    for run in failed:
        print(f"exit code {run['exit_code']}, unplayed: {run['unplayed']}", file=sys.stderr)
        print(run["stderr"][-2000:] or run["stdout"][-2000:], file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
