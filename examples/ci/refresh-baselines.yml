# Records baselines on a Spyre card and proposes them in a pull request. Start it by hand.
# Copy to .github/workflows/. Your requirements.txt must install pytest-spyre-perf, and the
# repository's Actions settings must allow workflows to create pull requests.
name: Refresh baselines

on:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}

jobs:
  record:
    # One process holds a card until it exits. A runner takes one job at a time, so register one
    # runner for each card. A shared concurrency group would cancel waiting jobs, not queue them.
    # SPYRE_RUNNER_LABELS is a JSON list, such as ["x86_64", "spyre_pf_x1", "linux"].
    runs-on: ${{ fromJSON(vars.SPYRE_RUNNER_LABELS || format('["self-hosted", "{0}"]', vars.SPYRE_RUNNER_LABEL || 'spyre')) }}
    timeout-minutes: 120
    env:
      # The environment that holds torch and torch-spyre.
      SPYRE_VENV: ${{ vars.SPYRE_VENV || '/home/senuser/.venv' }}
      SPYRE_SETUP: ${{ vars.SPYRE_SETUP || '/etc/profile.d/ibm-aiu-setup.sh' }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Install
        run: |
          # Steps share no shell, and the runner's scripts are not written for `set -e`.
          set +e
          # shellcheck disable=SC1090
          for script in "$HOME/.bashrc" "$SPYRE_SETUP"; do [ ! -f "$script" ] || . "$script"; done
          set -e
          # shellcheck disable=SC1091
          . "$SPYRE_VENV/bin/activate"
          if command -v uv > /dev/null; then
            uv pip install -r requirements.txt
          else
            python -m pip install -r requirements.txt
          fi

      - name: Measure
        run: |
          set +e
          # shellcheck disable=SC1090
          for script in "$HOME/.bashrc" "$SPYRE_SETUP"; do [ ! -f "$script" ] || . "$script"; done
          set -e
          # shellcheck disable=SC1091
          . "$SPYRE_VENV/bin/activate"
          python -m pytest --spyre-only --spyre-device=spyre --spyre-baseline-update \
            --spyre-json=spyre-results.json \
            --spyre-markdown=spyre-report.md --spyre-html=spyre-report.html
          git add baselines
          git diff --cached --binary > baselines.patch

      - name: Upload the reports and traces
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: baselines
          overwrite: true
          path: |
            spyre-results.json
            spyre-report.*
            spyre-artifacts/
            baselines.patch

  # A job of its own, so that the machine that runs the tests never holds a token that can push.
  propose:
    needs: record
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v5

      - uses: actions/download-artifact@v8
        with:
          name: baselines
          path: ${{ runner.temp }}/recorded

      - name: Propose
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          recorded="$RUNNER_TEMP/recorded"
          if [ ! -s "$recorded/baselines.patch" ]; then
            echo "::notice::The baselines did not change."
            exit 0
          fi
          branch="refresh-baselines/$GITHUB_REF_NAME"
          git apply --index --include='baselines/*' "$recorded/baselines.patch"
          git -c user.name='github-actions[bot]' \
            -c user.email='41898282+github-actions[bot]@users.noreply.github.com' \
            commit -m 'Refresh performance baselines'
          git push --force origin "HEAD:refs/heads/$branch"

          # One pull request for each branch, whose description is the latest report.
          open=$(gh pr list --head "$branch" --json number,isCrossRepository \
            --jq 'map(select(.isCrossRepository | not))[0].number // empty')
          if [ -n "$open" ]; then
            gh pr edit "$open" --body-file "$recorded/spyre-report.md"
          else
            gh pr create --head "$branch" --base "$GITHUB_REF_NAME" \
              --title 'Refresh performance baselines' --body-file "$recorded/spyre-report.md"
          fi
