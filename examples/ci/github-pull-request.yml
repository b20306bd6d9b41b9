# Copy to .github/workflows/. Without a GPU, it builds the pull request and the commit that it would be merged
# into, and fails on growth, lost kernels or a cell that no longer builds.
name: size and kernels
on: pull_request
permissions:
  contents: read

jobs:
  gates:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with: {submodules: true, path: new, fetch-depth: 2}
      # GitHub checks out a trial merge. Its first parent is what it merges into; the event's base.sha can be
      # older, and would charge this pull request with other people's changes.
      - name: Check out the merge's parent
        run: |
          git -C new worktree add --detach ../old HEAD^1
          git -C old submodule update --init --depth 1
      # A cell that fails to build (status 3) is left for the gates to report.
      - name: Build both
        run: |
          for side in old new; do
            new/tools/matrix/scripts/matrix run "$side/ci/nightly.yaml" --no-bench --out "results/$side" ||
              test -f "results/$side/results.json"
          done
      - name: Apply the gates
        run: >-
          new/tools/matrix/scripts/matrix compare results/old results/new --out results/new
          --skip-gate slowdown --skip-gate wrong_values
      - if: ${{ !cancelled() }}
        run: cat results/new/gates.md >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with: {name: report, path: results/new}
