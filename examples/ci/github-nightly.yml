# Copy to .github/workflows/. One job builds without a GPU, a job for each GPU model and shard times the bundle,
# and the last one merges, applies the gates and extends the history.
name: nightly matrix
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
permissions:
  contents: read
# Two runs at once would each extend their own copy of the history.
concurrency: nightly-matrix

jobs:
  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with: {submodules: true}
      # A cell that fails to build (status 3) must not keep the others from being timed; the gates report it.
      - run: tools/matrix/scripts/matrix bundle ci/nightly.yaml --out bundle || test -f bundle/bundle.json
      # The store, the bundle and its tar together would not fit the 14 GB of disk that GitHub promises.
      - run: tools/matrix/scripts/matrix gc --max-size 0
      - run: tar -cf bundle.tar bundle
      - uses: actions/upload-artifact@v4
        with: {name: bundle, path: bundle.tar, compression-level: 1, retention-days: 2}

  bench:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        gpu: [t4, a100] # your runners have the labels gpu-t4 and gpu-a100
        shard: [1, 2]
    runs-on: [self-hosted, "gpu-${{ matrix.gpu }}"]
    timeout-minutes: 120
    steps:
      - run: rm -rf bundle results
      - uses: actions/download-artifact@v4
        with: {name: bundle}
      - run: tar -xf bundle.tar && rm bundle.tar
      - run: bundle/bin/matrix bench bundle --shard ${{ matrix.shard }}/2 --out results
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: timed-${{ matrix.gpu }}-${{ matrix.shard }}
          path: results/results.json

  judge:
    needs: [build, bench]
    if: ${{ !cancelled() && needs.build.result == 'success' }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/download-artifact@v4
        with: {name: bundle}
      - uses: actions/download-artifact@v4
        with: {pattern: timed-*, path: timed}
      # A cache can be evicted; the artifact below holds a copy of the history.
      - uses: actions/cache/restore@v4
        with:
          path: history.sqlite
          key: matrix-history-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: matrix-history-
      - name: Merge, and extend the history
        run: |
          tar -xf bundle.tar --exclude bundle/files
          mkdir -p timed
          find timed -name results.json -print0 | xargs -0 bundle/bin/matrix report --out tonight/results.json bundle
          bundle/bin/matrix history history.sqlite --add tonight --markdown >tonight/history.md
          bundle/bin/matrix report tonight --history history.sqlite --out tonight/report.html
          cp history.sqlite tonight/
      - uses: actions/cache/save@v4
        with:
          path: history.sqlite
          key: matrix-history-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Apply the gates
        run: bundle/bin/matrix compare history.sqlite tonight --out tonight
      - if: ${{ !cancelled() }}
        run: cat tonight/gates.md tonight/history.md >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with: {name: report, path: tonight}
