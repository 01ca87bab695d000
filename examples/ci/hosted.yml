# Gates each pull request against its base, both measured on this runner. No baselines are needed.
# Copy to .github/workflows/. Your requirements.txt must install pytest-spyre-perf.
name: Performance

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
  hosted:
    runs-on: ubuntu-latest
    timeout-minutes: 60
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
        run: python -m pip install -r requirements.txt

      - name: Measure
        env:
          ACCEPT: ${{ contains(github.event.pull_request.labels.*.name, 'accept-slowdown') }}
        run: |
          accept=()
          if [ "$ACCEPT" = true ]; then accept=(--spyre-accept='*'); fi
          # The checkout is the pull request merged into its base, which is the first parent.
          base=$(git rev-parse --short=12 HEAD^1)
          python -m pytest --spyre-only --spyre-against="$base" "${accept[@]}" \
            --spyre-json=spyre-results.json \
            --spyre-markdown=spyre-report.md --spyre-html=spyre-report.html

      - name: Upload the reports and traces
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: performance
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
