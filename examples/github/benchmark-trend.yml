# Runs a profile every night, and fails when the newest result is worse than its history.
#
# Copy this file to .github/workflows/, fill in `env`, and store a kubeconfig in the secret
# BENCHMARK_KUBECONFIG. The load is real: use a cluster kept for testing.
name: benchmark trend

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

# The group is that of benchmark-gate.yml, so that the two never load a cluster at once.
concurrency:
  group: benchmark-gate
  queue: max

env:
  PROFILE: mixed # a built-in, or a file in your repository
  HISTORY: history-1 # choose a new name when the profile changes, which starts a new history
  KEEP: 90 # results
  # A step or a drift fails every night until it is mended. To accept one, name the night from which
  # to judge, such as night=2030-01-31. Empty this again before that night has dropped out of KEEP.
  SINCE: ""
  CPLOAD_REPOSITORY: cpload/kubectl-cpload # where you keep the plugin's source
  CPLOAD_REF: main # pin a tag or a commit

jobs:
  trend:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/checkout@v6
        with:
          repository: ${{ env.CPLOAD_REPOSITORY }}
          ref: ${{ env.CPLOAD_REF }}
          path: .cpload
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: .cpload/go.mod
          cache-dependency-path: .cpload/go.sum
      - name: Build the plugin
        run: |
          make -C .cpload build
          echo "$PWD/.cpload/bin" >> "$GITHUB_PATH"
      - name: Write the kubeconfig
        env:
          CONTENT: ${{ secrets.BENCHMARK_KUBECONFIG }}
        run: |
          umask 077
          printf '%s\n' "${CONTENT:?the secret BENCHMARK_KUBECONFIG is not set}" > "$RUNNER_TEMP/kubeconfig"
          echo "KUBECONFIG=$RUNNER_TEMP/kubeconfig" >> "$GITHUB_ENV"

      # GitHub drops a cache that goes unused for a week. The artifact below is a copy.
      - uses: actions/cache/restore@v5
        with:
          path: history
          key: ${{ env.HISTORY }}/${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: ${{ env.HISTORY }}/
      - name: Run
        run: |
          mkdir -p history
          kubectl-cpload run "$PROFILE" --yes --repeat 3 \
            --label "commit=${GITHUB_SHA::7}" --label "night=$(date -u +%F)" --out result.json

      # A result that failed its thresholds belongs in the history too.
      - name: Add the result to the history
        id: add
        if: ${{ !cancelled() && hashFiles('result.json') != '' }}
        run: |
          mv result.json "history/$(date -u +%FT%H%M%S).json"
          find history -name '*.json' | sort | head -n "-$KEEP" | xargs -r rm
      - uses: actions/cache/save@v5
        if: ${{ !cancelled() && steps.add.outcome == 'success' }}
        with:
          path: history
          key: ${{ env.HISTORY }}/${{ github.run_id }}-${{ github.run_attempt }}

      # Exit 3 is a regression, and 4 an invalid run.
      - name: Judge
        if: ${{ !cancelled() && steps.add.outcome == 'success' }}
        run: kubectl-cpload trend history --since "$SINCE" --out trend.json
      - name: Report
        if: always() && hashFiles('trend.json') != ''
        run: |
          kubectl-cpload report trend.json -o markdown >> "$GITHUB_STEP_SUMMARY"
          kubectl-cpload report trend.json -o html > trend.html
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: benchmark
          path: |
            history
            trend.html
          if-no-files-found: ignore
