# Measures main each night, adds it to the history, bisects a new slowdown and publishes the page.
# Copy to .github/workflows/, and set the source of GitHub Pages to "GitHub Actions".
# A history needs a machine that you keep. For a Spyre runner, take the set-up from spyre.yml.
name: Performance history

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: write
  pages: write
  id-token: write

concurrency:
  group: ${{ github.workflow }}

env:
  STORE: git:perf-history

jobs:
  nightly:
    runs-on: self-hosted
    timeout-minutes: 360
    environment: github-pages
    steps:
      - uses: actions/checkout@v5
        with:
          # Ordering and bisecting need every commit.
          fetch-depth: 0

      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      - name: Install
        run: python -m pip install -r requirements.txt

      - name: Measure and add
        run: |
          # Three runs of a commit confirm a step on the night that it appears.
          for _ in 1 2 3; do
            python -m pytest --spyre-only --spyre-fail-on=error --spyre-history="$STORE"
          done

      - name: Look for changes, and bisect a new one
        if: ${{ !cancelled() }}
        run: |
          status=0
          spyre-perf history changes --store "$STORE" --json > changes.json || status=$?
          [ "$status" != 2 ] || exit 2
          spyre-perf history changes --store "$STORE" || true
          new='.changes[] | select(.worse and .status == "open" and .commit == env.GITHUB_SHA)'
          good=$(jq -r "first($new | select(.previous != .commit) | .previous)" changes.json)
          if [ -n "$good" ]; then
            mapfile -t tests < <(jq -r "[$new | .test] | unique[]" changes.json)
            spyre-perf bisect "$good" "$GITHUB_SHA" --json bisect.json -- "${tests[@]}" || true
          fi
          exit "$status"

      - name: Write the page
        if: ${{ !cancelled() }}
        run: spyre-perf history show --store "$STORE" --html site/index.html

      - uses: actions/upload-pages-artifact@v5
        if: ${{ !cancelled() }}
        with:
          path: site

      - uses: actions/deploy-pages@v5
        if: ${{ !cancelled() }}
