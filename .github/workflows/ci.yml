name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-latest
    # `.ci/run` installs Debian's packages, and the tests of compile errors hold this compiler's wording.
    container: rust:1.95-trixie
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          # `.ci/compatibility` reads the released commit.
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      # The checkout belongs to the runner's user, and the container runs as root.
      - run: git config --global --add safe.directory '*'
      - run: rustup component add clippy rustfmt
      - run: .ci/run
