name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  checks:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, tasks: "" }
          - { os: macos-latest, tasks: lint types layers }
          - { os: windows-latest, tasks: lint types layers }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - if: runner.os == 'Linux'
        uses: mamba-org/setup-micromamba@v2
      - if: runner.os == 'Linux'
        name: Install the programs that the tests drive
        run: |
          source .ci/install-tools
          # Ubuntu denies bubblewrap the user namespaces that the sandbox's tests need.
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          echo "PATH=$PATH" >>"$GITHUB_ENV"
      - run: python3 scripts/dev.py setup
      - name: Checks
        uses: ./
        with:
          tasks: ${{ matrix.tasks }}
          # A release rests on no earlier job's results.
          cache: ${{ github.ref_type != 'tag' }}
          artifact-name: receipt-${{ matrix.os }}
      - name: Smoke run
        uses: ./
        with:
          working-directory: examples/hello
          contract: ../../.github/smoke.json
          cache: false
          artifact-name: smoke-receipt-${{ matrix.os }}

  # Advisory. It does its own full run, so it neither waits for the checks nor stands in for them.
  shadow:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    continue-on-error: true
    timeout-minutes: 75
    steps:
      - uses: actions/checkout@v6
        with:
          # The test merge, and its first parent: the base.
          fetch-depth: 2
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: sh install.sh --prefix "$RUNNER_TEMP/sykli" .
      - name: Shadow experiment
        env:
          PR_HEAD: ${{ github.event.pull_request.head.sha }}
        run: |
          code=0
          "$RUNNER_TEMP/sykli/bin/sykli" shadow --base 'HEAD^1' --pr-head "$PR_HEAD" --timeout 30m \
            --setup 'python3 scripts/dev.py setup' --output "$RUNNER_TEMP/shadow" || code=$?
          cat "$RUNNER_TEMP/shadow/summary.md" >>"$GITHUB_STEP_SUMMARY"
          exit "$code"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: shadow
          path: ${{ runner.temp }}/shadow
