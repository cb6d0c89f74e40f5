name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write

env:
  GH_TOKEN: ${{ github.token }}

jobs:
  draft:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: gh release create "$GITHUB_REF_NAME" --draft --notes-file CHANGELOG.md

  binaries:
    needs: draft
    strategy:
      matrix:
        include:
          - { os: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { os: macos-latest, target: aarch64-apple-darwin }
          - { os: macos-latest, target: x86_64-apple-darwin }
          - { os: windows-latest, target: x86_64-pc-windows-msvc, ending: .exe }
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    env:
      TARGET: ${{ matrix.target }}
      BINARY: onceburned${{ matrix.ending }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.100 --profile minimal --target "$TARGET"
      - run: cargo +1.100 build --release --locked --target "$TARGET"
      - run: |
          cp "target/$TARGET/release/$BINARY" .
          tar czf "onceburned-$TARGET.tar.gz" "$BINARY" README.md LICENSE
          gh release upload "$GITHUB_REF_NAME" "onceburned-$TARGET.tar.gz"
