# Fails a pull request when the candidate cluster serves a profile worse than the base does.
#
# Copy this file to .github/workflows/, fill in `env`, and store a kubeconfig that has both
# contexts in the secret BENCHMARK_KUBECONFIG. The load is real: use clusters kept for testing.
name: benchmark gate

on:
  pull_request:

permissions:
  contents: read

# Two gates at once would measure each other, so they take turns. Without `queue: max`,
# a third pull request would cancel the gate that is waiting.
concurrency:
  group: benchmark-gate
  queue: max

env:
  PROFILE: mixed # a built-in, or a file in your repository
  BASE_CONTEXT: base
  CANDIDATE_CONTEXT: candidate
  TOLERANCE: 10%
  BUDGET: 15m # the longest that a comparison may take; keep it well under timeout-minutes
  CPLOAD_REPOSITORY: cpload/kubectl-cpload # where you keep the plugin's source
  CPLOAD_REF: main # pin a tag or a commit

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      # A fork gets no secrets. The job fails for it, since one that is skipped counts as passed.
      - name: Refuse a fork
        if: github.event.pull_request.head.repo.full_name != github.repository
        run: |
          echo "::error::The gate cannot reach the clusters from a fork. Review the change, then push it to a branch of this repository."
          exit 1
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

      # Deploy here: the target branch to the base cluster, and the pull request to the candidate.

      # It stops as soon as it can decide. Exit 3 is a regression, and 4 an invalid run.
      - name: Compare
        run: |
          kubectl-cpload ab "$PROFILE" --yes \
            --base "context=$BASE_CONTEXT" --candidate "context=$CANDIDATE_CONTEXT" \
            --tolerance "$TOLERANCE" --budget "$BUDGET" --out comparison.json
      - name: Report
        if: always() && hashFiles('comparison.json') != ''
        run: |
          kubectl-cpload report comparison.json -o markdown >> "$GITHUB_STEP_SUMMARY"
          kubectl-cpload report comparison.json -o html > comparison.html
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: benchmark
          path: |
            comparison.json
            comparison.html
          if-no-files-found: ignore
