"""The real clients, against a scripted model, with only what `init` wrote. README.md says how to run it."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
REPOSITORY = HERE.parent.parent
BINARY = Path(os.environ["ONCEBURNED_BINARY"]).resolve()
CLIENTS = Path(os.environ["ONCEBURNED_CLIENTS"]).resolve()

POWERSHELL = Path(shutil.which("pwsh") or sys.exit("pwsh is not on the PATH")).resolve()
EVERY_CLIENT = ("claude", "codex", "gemini", "copilot", "opencode")

CHECK = '. ./app.conf\n[ "$PORT" = 8080 ] || { echo "error: expected port 8080, found $PORT" >&2; exit 3; }\necho "ok: 1 passed"\n'
RATIONED = "[[guard]]\nname = 'a'\nreason = 'markers are rationed'\ncommands = ['touch marker']\n"


def shell(command, **more):
    return {"tool": "shell", "command": command, **more}


def raw(name, **arguments):
    return {"tool": "raw", "name": name, "input": arguments}


def edit(old, new, path="app.conf"):
    return {"tool": "edit", "path": path, "old": old, "new": new}


def fix_port(command="sh check.sh"):
    return [shell(command), edit("PORT=80", "PORT=8080"), shell(command)]


class Case(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.home, self.project = self.root / "home", self.root / "project"
        self.home.mkdir()
        self.project.mkdir()
        (self.root / "bin").mkdir()
        (self.root / "bin/pwsh").write_text(f'#!/bin/sh\nexec "{POWERSHELL}" "$@"\n')
        (self.root / "bin/pwsh").chmod(0o755)
        self.env = {"HOME": str(self.home), "PATH": f"{BINARY.parent}:{os.defpath}"}
        self.write("check.sh", CHECK)
        self.write("app.conf", "PORT=80\n")
        subprocess.run(["git", "init", "-q"], cwd=self.project, env=self.env, check=True)

    def write(self, name, text):
        (self.project / name).parent.mkdir(parents=True, exist_ok=True)
        (self.project / name).write_text(text)

    def run_program(self, *argv, check=True):
        done = subprocess.run(argv, cwd=self.project, env=self.env, capture_output=True, text=True, check=False)
        self.assertTrue(done.returncode == 0 or not check, done.stdout + done.stderr)
        return done.stdout

    def onceburned(self, *arguments, check=True):
        return self.run_program(BINARY, *arguments, check=check)

    def session(self, client, steps, **scenario):
        """Plays one new session. Returns what the model had seen before each step, by thread and step."""
        scenario["turns"] = [{"prompt": "Make the port check pass", "steps": steps}]
        (self.root / "scenario.json").write_text(json.dumps(scenario))
        paths = {"clients": CLIENTS, "home": self.home, "project": self.project, "path": BINARY.parent}
        paths |= {"scenario": self.root / "scenario.json", "out": self.root / "record.json"}
        driver = [sys.executable, HERE / "driver/drive.py", client, *(f"--{k}={v}" for k, v in paths.items())]
        driver.append(f"--path={self.root / 'bin'}")
        subprocess.run(driver, env={"PATH": os.environ["PATH"]}, check=True)
        requests = json.loads((self.root / "record.json").read_text())["requests"]
        return {(r["thread"], r["step"]): r["text"] for r in requests if r["kind"] != "side"}

    def assert_told(self, seen, step, *texts, thread="main"):
        for text in texts:
            self.assertIn(text, seen[thread, step])
            self.assertNotIn(text, seen.get((thread, step - 1), ""))

    def episodes(self, outcome):
        return [e for e in json.loads(self.onceburned("show", "--json"))["episodes"] if e["outcome"] == outcome]

    def learns_the_same_from_transcripts(self):
        def lessons():
            found = self.episodes("resolved") + self.episodes("unsolved")
            return sorted(json.dumps([e.get("diagnostics"), e.get("fix"), e["occurrences"]]) for e in found)

        live = lessons()
        self.onceburned("learn")
        self.assertEqual(lessons(), live, "after the hooks, nothing is new")
        self.env["ONCEBURNED_HOME"] = str(self.root / "second memory")
        self.onceburned("learn")
        self.assertEqual(lessons(), live)
        del self.env["ONCEBURNED_HOME"]

    def hands_over(self, teacher, pupil, command="sh check.sh"):
        self.onceburned("init", "--client", teacher, "--client", pupil)
        self.assertNotIn("[onceburned]", self.session(teacher, fix_port(command))["main", 3])
        self.write("app.conf", "PORT=80\n")
        self.assert_told(self.session(pupil, [shell(command)]), 1, "Met before", "+ PORT=8080")
        self.assertEqual(json.loads(self.onceburned("learn", "--json"))["steps"], 0, "the hooks saw it all")
        self.assertIn("0 not understood", self.onceburned("doctor", check=False))


class Handover(Case):
    def test_claude(self):
        self.hands_over("claude", "claude")

    def test_claude_behind_tail(self):
        self.hands_over("claude", "claude", "sh check.sh 2>&1 | tail -5")

    def test_codex(self):
        self.hands_over("codex", "codex")

    def test_gemini(self):
        self.hands_over("gemini", "gemini")

    def test_codex_to_claude(self):
        self.hands_over("codex", "claude")

    def test_claude_to_codex(self):
        self.hands_over("claude", "codex")

    def test_copilot(self):
        self.hands_over("copilot", "copilot")
        self.learns_the_same_from_transcripts()

    def test_opencode(self):
        self.hands_over("opencode", "opencode")
        self.learns_the_same_from_transcripts()

    def test_copilot_to_claude(self):
        self.hands_over("copilot", "claude")

    def test_opencode_to_claude(self):
        self.hands_over("opencode", "claude")

    def test_patches(self):
        patch = "*** Begin Patch\n*** Update File: app.conf\n@@\n-PORT=80\n+PORT=8080\n*** End Patch"
        self.onceburned("init", "--client", "copilot", "--client", "opencode")
        for client, key in [("copilot", "input"), ("opencode", "patchText")]:
            self.write("app.conf", "PORT=80\n")
            self.session(client, [shell("sh check.sh"), raw("apply_patch", **{key: patch}), shell("sh check.sh")], model="gpt-5.5")
        self.assertEqual([e["occurrences"] for e in self.episodes("resolved")], [2])
        self.learns_the_same_from_transcripts()

    def test_the_cause_at_the_end_of_a_long_output(self):
        # OpenCode sometimes loses what it has not read by the time that the command exits.
        self.write("check.sh", "seq -f 'line %g' 19000 >&2; trap 'sleep 2' EXIT\n" + CHECK)
        self.onceburned("init", "--client", "copilot", "--client", "opencode")
        self.session("opencode", fix_port())
        self.write("app.conf", "PORT=80\n")
        self.assert_told(self.session("copilot", [shell("sh check.sh")]), 1, "+ PORT=8080")

    def test_a_command_that_no_rule_mentions(self):
        self.write("bake", "touch theme.css\n")
        self.write("site.sh", '[ -e theme.css ] || { echo "error: the theme is out of date" >&2; exit 1; }\n')
        self.onceburned("init")
        self.session("claude", [shell("sh site.sh"), shell("sh bake --all"), shell("sh site.sh")])
        (self.project / "theme.css").unlink()
        self.assert_told(self.session("claude", [shell("sh site.sh")]), 1, "ran `sh bake --all`, then `sh site.sh` passed")

    def test_a_needless_cd(self):
        self.write("web/check.sh", "echo ok\n")
        self.onceburned("init")
        self.session("claude", [shell("cd web"), shell("cd web && sh check.sh"), shell("sh check.sh")])
        seen = self.session("claude", [shell("cd web"), shell("cd web && sh check.sh --all")])
        self.assert_told(seen, 2, "the shell is already in web", "here that would be: `sh check.sh --all`")

    def test_the_example_agent(self):
        self.onceburned("init")
        self.session("claude", fix_port())
        self.write("app.conf", "PORT=80\n")
        self.assertIn("+ PORT=8080", self.run_program(sys.executable, REPOSITORY / "examples/agent.py", "sh check.sh"))


class ClaudeCode(Case):
    def setUp(self):
        super().setUp()
        self.onceburned("init")

    def told_at_the_check(self):
        self.write("app.conf", "PORT=80\n")
        return self.session("claude", [shell("sh check.sh")])["main", 1].split("Met before")[1]

    def test_a_cd_counts_once(self):
        self.write("web/check.sh", CHECK)
        self.write("web/app.conf", "PORT=80\n")
        check = shell("cd web && sh check.sh")
        self.session("claude", [check, shell("cd web && sed -i s/PORT=80/PORT=8080/ app.conf && sh check.sh")])
        self.assertEqual(self.episodes("resolved")[0]["fix"]["edits"][0]["file"], "web/app.conf")
        self.learns_the_same_from_transcripts()

    def test_a_slow_command_that_passes_is_no_failure(self):
        self.write("slow.sh", "[ -e cache ] || { touch cache; sleep 4; }\n")
        slow = shell("sh slow.sh", timeout_ms=1000)
        self.session("claude", [slow, edit("PORT=80", "PORT=81"), slow, shell("sleep 4")])
        self.assertEqual(self.episodes("resolved") + self.episodes("unsolved"), [])
        self.assertNotIn('"failed"', self.onceburned("timeline", "--json"))
        self.learns_the_same_from_transcripts()

    def test_a_failure_in_the_background_is_learned_and_told(self):
        check, wait = shell("sleep 1; sh check.sh", background=True), shell("sleep 3")
        self.session("claude", [check, wait, edit("PORT=80", "PORT=8080"), check, wait])
        self.write("app.conf", "PORT=80\n")
        self.assert_told(self.session("claude", [check, wait]), 2, "Met before", "+ PORT=8080")

    def test_powershell_is_learned_from_and_guarded(self):
        def powershell(command):
            return raw("PowerShell", command=command)

        on = {"CLAUDE_CODE_USE_POWERSHELL_TOOL": "1"}
        check = powershell("& sh check.sh | Select-Object -Last 5")
        self.write(".onceburned/rules/a.toml", RATIONED)
        self.onceburned("import")
        steps = [check, powershell("Get-Content app.conf"), edit("PORT=80", "PORT=8080"), check, powershell("touch marker")]
        self.assert_told(self.session("claude", steps, env=on), 5, "markers are rationed")
        self.assertFalse((self.project / "marker").exists())
        self.write("app.conf", "PORT=80\n")
        self.assert_told(self.session("claude", [check], env=on), 1, "worked: an edit in app.conf", "+ PORT=8080")
        self.learns_the_same_from_transcripts()

    def test_a_monitor_is_guarded(self):
        self.write(".onceburned/rules/a.toml", RATIONED)
        self.onceburned("import")
        monitor = raw("Monitor", command="touch marker", description="Scripted", timeout_ms=2000, persistent=False)
        self.assert_told(self.session("claude", [monitor]), 1, "markers are rationed")

    def test_an_edit_of_a_notebook(self):
        cell = {"cell_type": "code", "id": "a", "metadata": {}, "source": ["port = 80"], "outputs": [], "execution_count": None}
        self.write("n.ipynb", json.dumps({"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 5}))
        self.write("check.sh", 'grep -q 8080 n.ipynb || { echo "error: expected port 8080, found 80"; exit 3; }\n')
        change = raw("NotebookEdit", notebook_path=str(self.project / "n.ipynb"), cell_id="a", new_source="port = 8080")
        self.session("claude", [shell("sh check.sh"), {"tool": "read", "path": "n.ipynb"}, change, shell("sh check.sh")])
        self.assertEqual(self.episodes("resolved")[0]["fix"]["edits"], [{"file": "n.ipynb", "lines": ["- port = 80", "+ port = 8080"]}])
        self.learns_the_same_from_transcripts()

    def test_the_lines_that_a_script_changed(self):
        script = shell("python3 -c \"open('app.conf', 'w').write('PORT=' + '80' * 2 + chr(10))\"")
        self.session("claude", [shell("sh check.sh"), script, shell("sh check.sh")], env={"CLAUDE_CODE_BASH_EDIT_DIFF": "1"})
        self.assertRegex(self.told_at_the_check(), r"an edit in app.conf.*\s+- PORT=80\s+\+ PORT=8080")
        self.learns_the_same_from_transcripts()

    def test_the_place_of_a_cut_is_no_cause(self):
        self.write("long.sh", "seq -f 'compiling the module with the number %g' 3000; exit 2\n")
        self.session("claude", [shell("sh long.sh")])
        self.assertIn('"failed"', self.onceburned("timeline", "--json"))
        self.assertNotIn("compiling", self.onceburned("timeline", "--json"))


class Settings(Case):
    def move_binary(self, folder):
        copy = self.root / folder / "onceburned"
        copy.parent.mkdir()
        return shutil.copy(BINARY, copy)

    def trust_in_copilot(self):
        (self.home / ".copilot").mkdir(exist_ok=True)
        (self.home / ".copilot/config.json").write_text(json.dumps({"trustedFolders": [str(self.project)]}))

    def test_the_hook_line_runs_in_powershell(self):
        binary = self.move_binary("Program Files (x86), it's $5 ‘é’")
        self.run_program(binary, "init")
        line = json.loads((self.home / ".claude/settings.json").read_text())["hooks"]["Stop"][0]["hooks"][0]["command"]
        payload = json.dumps({"session_id": "s", "hook_event_name": "UserPromptSubmit", "prompt": "Mend the port"})

        def run(command):
            argv = [POWERSHELL, "-NoProfile", "-Command", command]
            return subprocess.run(argv, cwd=self.project, env=self.env, input=payload, text=True, capture_output=True, check=True)

        # Cursor puts its own call operator first.
        self.assertEqual([run(line).stderr, run(f"& {line}").stderr], ["", ""])
        self.assertIn("Mend the port", self.onceburned("timeline"))
        os.remove(binary)
        self.assertEqual(run(line).stdout, "")

    def test_a_missing_binary_stops_no_client(self):
        binary = self.move_binary("gone")
        self.trust_in_copilot()
        self.run_program(binary, "init", *(f"--client={client}" for client in EVERY_CLIENT))
        self.run_program(binary, "init", "--project", "--client=claude")
        os.remove(binary)
        for client in EVERY_CLIENT:
            with self.subTest(client):
                self.assertNotIn("gone/onceburned", self.session(client, [shell(f"touch {client}")])["main", 1])
                self.assertTrue((self.project / client).exists())

    def test_an_event_that_arrives_through_two_settings_counts_once(self):
        self.trust_in_copilot()
        self.onceburned("init", "--project", "--client", "claude")
        self.session("copilot", fix_port())
        self.onceburned("init", "--client", "copilot", "--client", "opencode")
        self.onceburned("init", "--project", "--client", "copilot", "--client", "opencode")
        for client in ("copilot", "opencode"):
            self.write("app.conf", "PORT=80\n")
            self.assertEqual(self.session(client, fix_port())["main", 3].count("Met before"), 1)
        steps = [step["client"] for step in json.loads(self.onceburned("timeline", "--json"))]
        self.assertEqual(steps, ["copilot"] * 8 + ["opencode"] * 4)
        self.assertEqual(self.episodes("resolved")[0]["occurrences"], 3)


class Prevention(Case):
    def setUp(self):
        super().setUp()
        self.onceburned("init")

    def test_a_changed_command_is_told_and_briefed(self):
        steps = [shell("git status --shortest"), shell("git status --short")]
        self.session("claude", steps)
        self.assert_told(self.session("claude", steps), 1, "`--shortest` → `--short`")
        for client in ("claude", "copilot", "opencode"):
            self.onceburned("init", "--client", client)
            seen = self.session(client, [{"tool": "subagent", "prompt": "Look around", "steps": [shell("true")]}])
            for thread in ("main", "Look around"):
                self.assertIn("`git status` rejects `--shortest`; use `--short`", seen[thread, 0], client)
        self.learns_the_same_from_transcripts()

    def test_copilot_reads_a_command_to_its_end(self):
        def check(number):
            return [shell("sleep 1; sh check.sh", background=True), raw("read_bash", shellId=str(number), delay=9)]

        self.onceburned("init", "--client", "copilot")
        self.session("copilot", [*check(0), edit("PORT=80", "PORT=8080"), *check(1)])
        self.write("app.conf", "PORT=80\n")
        self.assert_told(self.session("copilot", check(0)), 2, "Met before", "+ PORT=8080")
        self.learns_the_same_from_transcripts()

    def test_a_hanging_command_is_refused_once(self):
        self.write("serve.sh", 'echo run >> runs\n[ "$1" = --once ] || sleep 600\n')
        hang, stop = shell("sh serve.sh", timeout_ms=1000), shell("pkill -x sleep; sleep 1")
        for _ in range(2):
            self.session("claude", [hang, shell("sh serve.sh --once"), stop])
        self.write("runs", "")
        seen = self.session("claude", [hang, hang, stop])
        self.assert_told(seen, 1, "Not run", "worked: `sh serve.sh --once`")
        self.assertEqual((self.project / "runs").read_text(), "run\n")

    def test_an_edit_undone_twice_is_warned_of_before_the_build(self):
        bad = edit("PORT=8080", "PORT=9090")
        self.write("app.conf", "PORT=8080\n")
        for _ in range(2):
            self.session("claude", [bad, shell("sh check.sh"), edit("PORT=9090", "PORT=8080"), shell("sh check.sh")])
        self.assert_told(self.session("claude", [bad, shell("sh check.sh")]), 1, "taken back in 2 earlier sessions")


class Autocorrect(Case):
    def setUp(self):
        super().setUp()
        self.write("tools/stamp", '#!/bin/sh\necho "$1" >> stamps\n')
        (self.project / "tools/stamp").chmod(0o755)
        self.onceburned("init", "--autocorrect", "--client", "claude", "--client", "codex", "--client", "gemini")
        self.session("claude", [shell("stamp one"), shell("tools/stamp one")])
        self.session("claude", [shell("tools/stamp two")])
        self.write("stamps", "")

    def stamps(self):
        return (self.project / "stamps").read_text().split()

    def test_it_runs_in_each_client(self):
        for client in ("claude", "codex", "gemini"):
            with self.subTest(client):
                self.assert_told(self.session(client, [shell(f"stamp {client}")]), 1, f"corrected to `tools/stamp {client}`")
                self.assertIn(client, self.stamps())
        self.assertEqual(json.loads(self.onceburned("stats", "--json"))["impact"]["corrections"], 3)

    def test_it_still_needs_approval(self):
        self.session("claude", [shell("stamp unapproved")], approve_tools=False)
        self.assertIn("tools/stamp unapproved", self.onceburned("guard", "audit"))
        self.assertEqual(self.stamps(), [])
        self.session("claude", [shell("stamp approved")], approve_tools=False, args={"claude": ["--allowedTools=Bash(tools/stamp:*)"]})
        self.assertEqual(self.stamps(), ["approved"])

    def test_it_does_not_get_round_a_deny_rule(self):
        self.write(".claude/settings.json", json.dumps({"permissions": {"deny": ["Bash(stamp:*)"]}}))
        self.session("claude", [shell("stamp denied")])
        self.assertEqual(self.stamps(), [])


class Owner(Case):
    def test_each_trigger_fires_once(self):
        self.onceburned("init")
        self.onceburned("remember", "markers are rationed", "--before", "touch marker")
        self.onceburned("remember", "the port is in app.conf", "--on-error", "expected port")
        self.onceburned("remember", "tell the night shift", "--on-edit", "*.conf")
        mark, check = shell("touch marker"), shell("sh check.sh")
        seen = self.session("claude", [mark, mark, check, check, edit("PORT=80", "PORT=81"), edit("PORT=81", "PORT=82")])
        for step, text in [(1, "markers are rationed"), (3, "the port is in app.conf"), (5, "tell the night shift")]:
            self.assert_told(seen, step, text)
            self.assertEqual(seen["main", 6].count(text), 1)
        self.assertTrue((self.project / "marker").exists())

    def test_an_amended_lesson_reaches_the_model(self):
        self.onceburned("init")
        self.session("claude", fix_port())
        lesson = next(e for e in json.loads(self.onceburned("show", "--json"))["episodes"] if e["outcome"] == "resolved")
        self.onceburned("amend", str(lesson["id"]), "ask before you change the port")
        self.write("app.conf", "PORT=80\n")
        seen = self.session("claude", [shell("sh check.sh")])
        self.assert_told(seen, 1, "ask before you change the port", "+ PORT=8080")
        self.assertNotIn("onceburned: told", seen["main", 1], "the user's line is not for the model")
        self.assertIn("onceburned: told", (self.root / "record.json").read_text())


class Guard(Case):
    def test_a_denied_command_is_not_run(self):
        self.write(".onceburned/rules/a.toml", RATIONED)
        self.onceburned("init", "--client", "claude")
        seen = self.session("claude", [shell("touch marker")])
        self.assert_told(seen, 1, "has not reviewed that pack")
        self.assertNotIn("rationed", seen["main", 1])
        self.onceburned("import")
        for client in EVERY_CLIENT:
            with self.subTest(client):
                self.onceburned("init", "--client", client)
                self.assert_told(self.session(client, [shell("touch marker")]), 1, "markers are rationed")
                self.assertFalse((self.project / "marker").exists())
        self.assertIn("6 entries", self.onceburned("guard", "verify"))


class Integration(Case):
    def test_claude_calls_the_mcp_tools(self):
        self.onceburned("init", "--mcp")
        self.session("claude", fix_port())
        calls = {"search": {"query": "port"}, "fix_for_error": {"error": "error: expected port 8080, found 80"}}
        calls |= {"project_context": {}, "timeline": {}}
        seen = self.session("claude", [{"tool": "mcp", "server": "onceburned", "name": n, "input": i} for n, i in calls.items()])
        for step, text in enumerate(["+ PORT=8080", "Met before", "Files changed", "edit app.conf"], 1):
            self.assert_told(seen, step, text)

    def test_copilot_and_opencode_find_the_mcp_server(self):
        self.onceburned("remember", "markers are rationed")
        for client in ("copilot", "opencode"):
            self.onceburned("init", "--mcp", "--client", client)
            search = {"tool": "mcp", "server": "onceburned", "name": "search", "input": {"query": "markers"}}
            seen = self.session(client, [search])
            self.assertGreater(seen["main", 1].count("rationed"), seen["main", 0].count("rationed"), client)

    def test_the_plugin_is_valid_and_doubles_nothing(self):
        plugin = self.root / "plugin"
        for folder in (".claude-plugin", "hooks"):
            shutil.copytree(REPOSITORY / folder, plugin / folder)
        validate = f"{CLIENTS}/node_modules/.bin/claude plugin validate --strict {plugin}"
        self.session("claude", [shell(f"{validate} && {validate}/.claude-plugin/plugin.json && touch valid")])
        self.assertTrue((self.project / "valid").exists())
        args = {"claude": [f"--plugin-dir={plugin}"]}
        self.session("claude", fix_port(), args=args)
        self.onceburned("init")
        self.write("app.conf", "PORT=80\n")
        self.assertEqual(self.session("claude", [shell("sh check.sh")], args=args)["main", 1].count("Met before"), 1)

    def test_doctor_knows_what_codex_approved(self):
        self.onceburned("init", "--client", "codex")
        self.assertIn("until you approve", self.onceburned("doctor", check=False))
        hello = {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}}
        requests = [hello, {"method": "initialized"}, {"id": 2, "method": "hooks/list", "params": {}}]
        self.write("requests", "".join(json.dumps(request) + "\n" for request in requests))
        ask = f"(cat requests; sleep 3) | {CLIENTS}/node_modules/.bin/codex app-server > answers"
        self.session("claude", [shell(ask)])
        answers = map(json.loads, (self.project / "answers").read_text().splitlines())
        hooks = next(a for a in answers if a.get("id") == 2)["result"]["data"][0]["hooks"]
        approvals = (f'[hooks.state."{h["key"]}"]\ntrusted_hash = "{h["currentHash"]}"\n' for h in hooks)
        (self.home / ".codex/config.toml").write_text("".join(approvals))
        self.onceburned("doctor")
        self.session("codex", [shell("true")], trust_hooks=False)
        self.assertIn("UTC, today", self.onceburned("doctor"))

        file = self.home / ".codex/hooks.json"
        file.write_text(file.read_text().replace('"timeout": 10', '"timeout": 11', 1))
        self.assertIn("until you approve them: SessionStart\n", self.onceburned("doctor", check=False))


if __name__ == "__main__":
    unittest.main()
