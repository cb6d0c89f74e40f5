#!/usr/bin/env bash
# Builds one platform's wheel, npm package and archive into FOLDER, all from one binary. Needs maturin and Node 26.
set -euo pipefail
mkdir -p "${1:?usage: build.sh FOLDER [TARGET]}"
out=$(cd "$1" && pwd)
target=${2:-$(rustc --print host-tuple)}
cd "$(dirname "$0")/.."

binary=onceburned
tags=()
case $target in
  *-windows-*) binary+=.exe ;;
  # Static, it starts sooner, and runs beside any C library.
  *-linux-*)
    export RUSTFLAGS='-C target-feature=+crt-static -C relocation-model=static'
    tags=(--compatibility manylinux2014)
    ;;
esac
maturin build --release --target "$target" --out "$out" ${tags[@]+"${tags[@]}"}
built=target/$target/release
node packages/npm/pack.mjs "$out" "$target" "$built/$binary"
tar czf "$out/onceburned-$target.tar.gz" README.md LICENSE -C "$built" "$binary"
