// node pack.mjs FOLDER [TARGET BINARY]
// Writes a tarball into FOLDER: that of one platform's binary, or else the main one, which depends on them all.
import { execSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";

const PLATFORMS = {
  "x86_64-unknown-linux-gnu": ["linux", "x64"],
  "aarch64-unknown-linux-gnu": ["linux", "arm64"],
  "x86_64-apple-darwin": ["darwin", "x64"],
  "aarch64-apple-darwin": ["darwin", "arm64"],
  "x86_64-pc-windows-msvc": ["win32", "x64"],
};

const [folder, target, binary] = process.argv.slice(2);
if (!folder || (target && !(PLATFORMS[target] && binary))) {
  console.error(`usage: node pack.mjs FOLDER [TARGET BINARY], where TARGET is one of ${Object.keys(PLATFORMS).join(", ")}`);
  process.exit(2);
}

const root = path.join(import.meta.dirname, "../..");
const metadata = execSync("cargo metadata --no-deps --format-version 1", { cwd: root });
const [{ name, version, description, license, keywords, repository }] = JSON.parse(metadata).packages;
const nameOf = (platform) => [name, ...platform].join("-");

const forPlatform = (platform) => ({
  manifest: { name: nameOf(platform), os: [platform[0]], cpu: [platform[1]], preferUnplugged: true },
  files: [binary],
});
const main = () => ({
  manifest: {
    name,
    keywords,
    bin: { [name]: "onceburned.js" },
    engines: { node: ">=26" },
    optionalDependencies: Object.fromEntries(Object.values(PLATFORMS).map((platform) => [nameOf(platform), version])),
  },
  files: [path.join(import.meta.dirname, "onceburned.js"), path.join(root, "README.md")],
});

const { manifest, files } = target ? forPlatform(PLATFORMS[target]) : main();
using staging = fs.mkdtempDisposableSync(path.join(os.tmpdir(), name));
for (const file of [...files, path.join(root, "LICENSE")]) fs.copyFileSync(file, path.join(staging.path, path.basename(file)));
const shared = { version, description, license, repository: repository ?? undefined };
fs.writeFileSync(path.join(staging.path, "package.json"), JSON.stringify({ ...manifest, ...shared }, null, 2));
fs.mkdirSync(folder, { recursive: true });
execSync(`npm pack --silent "${staging.path}"`, { cwd: folder, stdio: "inherit" });
