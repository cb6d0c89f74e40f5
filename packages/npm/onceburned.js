#!/usr/bin/env node
// Starts the native binary. Hooks do not come through here: `init` gives them the binary itself.
const { spawnSync } = require("node:child_process");

const { platform, arch } = process;
const name = `onceburned-${platform}-${arch}`;

function binary() {
  try {
    return require.resolve(`${name}/onceburned${platform === "win32" ? ".exe" : ""}`);
  } catch {
    const isBuilt = name in require("./package.json").optionalDependencies;
    const cause = isBuilt ? `${name} is missing; install again with optional dependencies` : `there is no binary for ${platform} on ${arch}; build it with cargo`;
    console.error(`onceburned: ${cause}`);
    process.exit(1);
  }
}

const { error, signal, status } = spawnSync(binary(), process.argv.slice(2), { stdio: "inherit" });
if (error) console.error(`onceburned: ${error.message}`);
if (signal) process.kill(process.pid, signal);
process.exitCode = status ?? 1;
