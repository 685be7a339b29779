name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  portable:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.13"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - name: Allow user namespaces
        if: runner.os == 'Linux'
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install as a person would, and upgrade
        run: |
          python scripts/install
          python scripts/install
      - name: Run the portable tests
        env:
          PYTHON: ${{ runner.os == 'Windows' && '.venv/Scripts/python' || '.venv/bin/python' }}
        run: |
          python -m venv .venv
          "$PYTHON" -m pip install --constraint constraints.txt '.[hub,test]'
          "$PYTHON" -m pytest tests/portable

  everything:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # the upgrade tests take the released version from the history
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Allow user namespaces
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: scripts/prepare-tests
      - run: scripts/lint
      - run: scripts/test
