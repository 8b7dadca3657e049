name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: nightly

jobs:
  shard:
    strategy:
      fail-fast: false
      matrix:
        name: [linux, macos]
        # A count that shares no factor with that of the routes, so that each shard gets them all.
        shard: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]
        include:
          - { name: linux, os: ubuntu-latest, backends: all }
          # Only macOS has Apple's runtime.
          - { name: macos, os: macos-latest, backends: coreml }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 150
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install tox
      - run: >-
          tox -e nightly -- --backends ${{ matrix.backends }}
          --oracle-seed ${{ github.run_id }} --oracle-shard ${{ matrix.shard }}/11
      # A new finding fails the job, and that is the night whose report matters most.
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.name }}-${{ matrix.shard }}
          path: reports/nightly
          overwrite: true

  merge:
    needs: shard
    if: ${{ !cancelled() }}
    strategy:
      fail-fast: false
      matrix:
        name: [linux, macos]
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-${{ matrix.name }}-*
          path: shards
      - name: Restore the previous report, which holds the history
        uses: actions/cache/restore@v4
        with:
          path: reports/nightly
          key: nightly-${{ matrix.name }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: nightly-${{ matrix.name }}-
      - run: pip install -c constraints.txt .
      - run: oracle merge shards/* -o reports/nightly
      - name: Write the job summary
        if: ${{ !cancelled() && hashFiles('reports/nightly/matrix.md') != '' }}
        # A summary may hold 1 MiB.
        run: head -c 1000000 reports/nightly/matrix.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/cache/save@v4
        if: ${{ !cancelled() }}
        with:
          path: reports/nightly
          key: nightly-${{ matrix.name }}-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: ${{ matrix.name }}
          path: reports/nightly
          overwrite: true

  publish:
    needs: merge
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: linux
          path: site
      - uses: actions/download-artifact@v4
        continue-on-error: true
        with:
          name: macos
          path: site/macos
      - uses: actions/upload-pages-artifact@v3
        with:
          path: site
      - id: deploy
        uses: actions/deploy-pages@v4
