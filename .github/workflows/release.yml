# Builds the binaries and the wheels for a tag, and drafts its release.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include: &platforms
          - {runner: ubuntu-22.04, name: linux-x86_64, binary: oloproof}
          - {runner: macos-15, name: macos-arm64, binary: oloproof}
          - {runner: windows-2022, name: windows-x86_64, binary: oloproof.exe}
    runs-on: ${{ matrix.runner }}
    env:
      NAME: oloproof-${{ matrix.name }}
      BINARY: ${{ matrix.binary }}
    steps:
      # The binary carries files of the checkout, whose digests must be the same everywhere.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup update stable --no-self-update
      - uses: actions/setup-python@v6
        with:
          python-version: "3.14"
      - if: runner.os == 'Linux'
        run: cargo test --locked
      - run: cargo build --locked --profile dist
      - name: Start a project, and run it
        run: |
          "target/dist/$BINARY" init "$RUNNER_TEMP/trial" --lang rust
          "target/dist/$BINARY" run --config "$RUNNER_TEMP/trial/oloproof.yaml"
      - run: python scripts/notices.py >NOTICES.txt
      - run: tar -czf "$NAME.tar.gz" LICENSE NOTICES.txt README.md CHANGELOG.md -C target/dist "$BINARY"
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ env.NAME }}
          path: ${{ env.NAME }}.tar.gz
      - if: runner.os == 'Linux'
        run: scripts/wheel_data.sh target/dist/oloproof
      - if: runner.os == 'Linux'
        uses: actions/upload-artifact@v6
        with:
          name: wheel-data
          path: oloproof.data

  wheel:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        include: *platforms
    runs-on: ${{ matrix.runner }}
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v7
        with:
          name: wheel-data
          path: oloproof.data
      - run: rustup update stable --no-self-update
      - run: pipx run maturin build --profile dist --out dist
      - uses: actions/upload-artifact@v6
        with:
          name: oloproof-wheel-${{ matrix.name }}
          path: dist/*.whl

  draft:
    needs: wheel
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          pattern: oloproof-*
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum -- *.tar.gz *.whl >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft ./*.tar.gz ./*.whl SHA256SUMS \
            --notes "The tests ran on Linux. The macOS and Windows binaries only ran one example, and their wheels were only built."
