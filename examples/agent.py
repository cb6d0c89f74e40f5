"""Runs a shell command, and prints what onceburned remembers about its failure: python3 agent.py 'make test'"""

import json
import subprocess
import sys

command = sys.argv[1]
ran = subprocess.run(command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
event = {"v": 1, "session": "example", "type": "command", "command": command}
event |= {"exit_code": ran.returncode, "output": ran.stdout}
reply = subprocess.check_output(["onceburned", "hook", "generic"], input=json.dumps(event), text=True)
print(ran.stdout + (json.loads(reply)["advice"] or ""))
