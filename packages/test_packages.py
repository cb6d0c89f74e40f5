"""Runs the built packages as a user without Rust would, outside the checkout. Usage: test_packages.py FOLDER"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
BUILT = Path(sys.argv.pop(1)).resolve()


class Packages(unittest.TestCase):
    def setUp(self):
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.project, tools = self.home / "project", self.home / "tools"
        self.project.mkdir()
        tools.mkdir()
        for tool in ("node", "npx", "uvx", "uv"):
            (tools / tool).symlink_to(Path(shutil.which(tool)).resolve())
        self.env = {"HOME": str(self.home), "PATH": f"{tools}:{os.defpath}"}
        shutil.copytree(REPOSITORY / "fixtures/history", self.home / ".claude/projects/demo")

    def run_program(self, *argv, stdin="", env=None):
        done = subprocess.run(argv, cwd=self.project, env=env or self.env, input=stdin, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def hook(self, session, event, command, **result):
        line = json.loads((self.home / ".claude/settings.json").read_text())["hooks"][event][0]["hooks"][0]["command"]
        payload = {"session_id": session, "hook_event_name": event, "tool_name": "Bash", "tool_input": {"command": command}}
        # With no PATH, a hook that needed Node or Python would not start.
        return self.run_program("/bin/sh", "-c", line, stdin=json.dumps(payload | result), env=self.env | {"PATH": "/none"})

    def works(self, launcher, cache):
        self.assertIn("Met before", self.run_program(*launcher, "learn", "--dry-run"))
        self.assertIn("a lasting copy", self.run_program(*launcher, "init", "--mcp"))
        shutil.rmtree(self.home / cache)
        error = "Exit code 129\nerror: unknown option `shortest'"
        self.hook("monday", "PostToolUseFailure", "git status --shortest", error=error)
        self.hook("monday", "PostToolUse", "git status --short", tool_response={"stdout": ""})
        self.assertIn("`git status --short`", self.hook("tuesday", "PostToolUseFailure", "git status --shortest", error=error))
        self.assertIn("recorded and read back", self.run_program(*launcher, "doctor"))
        refused = subprocess.run([*launcher, "--no-such-flag"], cwd=self.project, env=self.env, capture_output=True, check=False)
        self.assertEqual(refused.returncode, 2)

    def test_uvx(self):
        self.works(["uvx", "--offline", "--python", sys.executable, "--from", *BUILT.glob("*.whl"), "onceburned"], ".cache/uv")

    def test_npx(self):
        self.works(["npx", "--offline", "--yes", *(f"--package={file}" for file in BUILT.glob("*.tgz")), "onceburned"], ".npm")


if __name__ == "__main__":
    unittest.main()
