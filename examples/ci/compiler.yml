# Gates pull requests to Spyre's compiler in two stages. A hosted runner compiles every test with no
# card. A card then times only the tests whose plans changed, against the committed baselines.
# Copy to .github/workflows/ in torch-spyre's repository, and examples/spyre_compiler/ to tests/perf/.
# Your requirements-perf.txt must install torch, the compiler's Python packages and pytest-spyre-perf.
name: Performance of the compiler

on:
  pull_request:
    # Adding or removing the accept-slowdown label runs the gate again.
    types: [opened, synchronize, reopened, labeled, unlabeled]

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  plans:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    outputs:
      changed: ${{ steps.changed.outputs.tests }}
    steps:
      - uses: actions/checkout@v5
        with:
          # --spyre-against needs the base revision.
          fetch-depth: 0
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
          cache: pip

      - name: Install
        # torch-spyre itself is not built, since only its Python source is needed.
        run: python -m pip install -r requirements-perf.txt

      - name: Measure
        env:
          ACCEPT: ${{ contains(github.event.pull_request.labels.*.name, 'accept-slowdown') }}
        run: |
          accept=()
          if [ "$ACCEPT" = true ]; then accept=(--spyre-accept='*'); fi
          # The checkout is the pull request merged into its base, which is the first parent.
          base=$(git rev-parse --short=12 HEAD^1)
          python -m pytest tests/perf --noconftest --spyre-device=spyre --spyre-compile-only \
            --spyre-against="$base" "${accept[@]}" \
            --spyre-json=spyre-results.json \
            --spyre-markdown=spyre-report.md --spyre-html=spyre-report.html

      - name: List the tests whose plans changed
        id: changed
        # A plan that is predicted to be worse is the one that most needs a measurement.
        if: ${{ !cancelled() }}
        run: |
          spyre-perf changed spyre-results.json > changed.txt
          echo "tests=$(jq -Rnc '[inputs]' changed.txt)" >> "$GITHUB_OUTPUT"

      - name: Upload the reports and traces
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: performance-plans
          overwrite: true
          path: |
            spyre-results.json
            spyre-report.*
            spyre-artifacts/

      - name: Comment
        if: ${{ !cancelled() && github.event_name == 'pull_request' }}
        # The verdict is the Measure step's alone.
        continue-on-error: true
        env:
          GH_TOKEN: ${{ github.token }}
          PR: ${{ github.event.pull_request.number }}
        run: |
          # The tag keeps this job's comment apart from those of other performance jobs.
          export MARKER='<!-- pytest-spyre-perf -->' TAG="<!-- job: $GITHUB_JOB -->"
          body="$RUNNER_TEMP/comment.md"
          run="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID"
          # Without a report, the comment of an earlier green run must not stay up.
          cp spyre-report.md "$body" ||
            printf '%s\n### :x: The performance run wrote no report\n' "$MARKER" > "$body"
          printf '\n[Log, HTML report and traces](%s)\n\n%s\n' "$run" "$TAG" >> "$body"

          issues="repos/$GITHUB_REPOSITORY/issues"
          post() {
            ids=$(gh api --paginate "$issues/$PR/comments" --jq '.[]
              | select(.user.login == "github-actions[bot]")
              | select(.body | startswith(env.MARKER) and contains(env.TAG)) | .id') || return
            if [ -n "$ids" ]; then
              gh api --silent -X PATCH "$issues/comments/${ids##*$'\n'}" -F "body=@$body"
            else
              gh api --silent -X POST "$issues/$PR/comments" -F "body=@$body"
            fi
          }
          post || echo "::notice::Could not comment (a fork's token is read-only); see the job summary."

  card:
    # A fork's code stays off your machine. A fork can edit this file too, so also require approval
    # for workflows from all outside contributors, in the repository's Actions settings.
    if: >-
      !cancelled() && startsWith(needs.plans.outputs.changed, '["')
      && github.event.pull_request.head.repo.full_name == github.repository
    needs: plans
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
            uv pip install -r requirements-perf.txt --no-build-isolation .
          else
            python -m pip install -r requirements-perf.txt --no-build-isolation .
          fi

      - name: Measure
        env:
          ACCEPT: ${{ contains(github.event.pull_request.labels.*.name, 'accept-slowdown') }}
          CHANGED: ${{ needs.plans.outputs.changed }}
        run: |
          set +e
          # shellcheck disable=SC1090
          for script in "$HOME/.bashrc" "$SPYRE_SETUP"; do [ ! -f "$script" ] || . "$script"; done
          set -e
          # shellcheck disable=SC1091
          . "$SPYRE_VENV/bin/activate"
          accept=()
          if [ "$ACCEPT" = true ]; then accept=(--spyre-accept='*'); fi
          jq -r '.[]' <<< "$CHANGED" > changed.txt
          python -m pytest @changed.txt --noconftest --spyre-device=spyre "${accept[@]}" \
            --spyre-json=spyre-results.json \
            --spyre-markdown=spyre-report.md --spyre-html=spyre-report.html

      - name: Upload the reports and traces
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: performance-spyre
          overwrite: true
          path: |
            spyre-results.json
            spyre-report.*
            spyre-artifacts/

      - name: Comment
        if: ${{ !cancelled() && github.event_name == 'pull_request' }}
        # The verdict is the Measure step's alone.
        continue-on-error: true
        env:
          GH_TOKEN: ${{ github.token }}
          PR: ${{ github.event.pull_request.number }}
        run: |
          # The tag keeps this job's comment apart from those of other performance jobs.
          export MARKER='<!-- pytest-spyre-perf -->' TAG="<!-- job: $GITHUB_JOB -->"
          body="$RUNNER_TEMP/comment.md"
          run="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID"
          # Without a report, the comment of an earlier green run must not stay up.
          cp spyre-report.md "$body" ||
            printf '%s\n### :x: The performance run wrote no report\n' "$MARKER" > "$body"
          printf '\n[Log, HTML report and traces](%s)\n\n%s\n' "$run" "$TAG" >> "$body"

          issues="repos/$GITHUB_REPOSITORY/issues"
          post() {
            ids=$(gh api --paginate "$issues/$PR/comments" --jq '.[]
              | select(.user.login == "github-actions[bot]")
              | select(.body | startswith(env.MARKER) and contains(env.TAG)) | .id') || return
            if [ -n "$ids" ]; then
              gh api --silent -X PATCH "$issues/comments/${ids##*$'\n'}" -F "body=@$body"
            else
              gh api --silent -X POST "$issues/$PR/comments" -F "body=@$body"
            fi
          }
          post || echo "::notice::Could not comment (a fork's token is read-only); see the job summary."
