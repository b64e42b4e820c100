name: Checks

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  tests:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      # Ubuntu's chromium is a snap, so the tests use the runner's Chrome.
      - run: BROWSER_PATH="$(command -v google-chrome)" .ci/run

  lessons:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: make install
      - run: .venv/bin/fewshot run --check
      - if: always() && hashFiles('runs/summary.md') != ''
        run: cat runs/summary.md >> "$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: regression-check
          path: runs/
