name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: nightly

jobs:
  slow-tests:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: pip install tox
      - run: tox -e slow

  # A job of its own, so that its failure does not cost macOS its night.
  interpreter:
    name: Compare the MIL interpreter with Core ML itself
    runs-on: macos-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: pip install tox
      - run: tox -e native

  graphs:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: pip install tox
      - run: sudo apt-get update && sudo apt-get install -y libvulkan1
      # Fresh graphs nearly always find something new, and only a regression makes a night red.
      - run: tox -e graphs -- --seed ${{ github.run_id }}
        continue-on-error: true
      - uses: actions/upload-artifact@v7
        with:
          name: graphs
          path: reports/graphs
          if-no-files-found: error
          overwrite: true

  shard:
    strategy:
      fail-fast: false
      matrix:
        name: [linux, macos]
        # GitHub runs 5 macOS jobs at once. The count shares no factor with that of the routes, so
        # each shard gets them all.
        shard: [1, 2, 3, 4, 5]
        include:
          - { name: linux, os: ubuntu-latest, env: nightly }
          - { name: macos, os: macos-latest, env: nightly-coreml }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 100
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: pip install tox
      - name: Install the loader for the software Vulkan of the runner's Chrome
        if: ${{ matrix.name == 'linux' }}
        run: sudo apt-get update && sudo apt-get install -y libvulkan1
      - name: Restore the previous report, which holds the cases that passed
        uses: actions/cache/restore@v6
        with:
          path: reports/nightly
          key: nightly-${{ matrix.name }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: nightly-${{ matrix.name }}-
      - id: night
        run: >-
          tox -e ${{ matrix.env }} --
          --oracle-seed ${{ github.run_id }} --oracle-shard ${{ matrix.shard }}/5
      # A regression fails the job, and that is the night whose report matters most.
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() && steps.night.outcome != 'skipped' }}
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
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-${{ matrix.name }}-*
          path: shards
      - name: Restore the previous report, which holds the history
        uses: actions/cache/restore@v6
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
      - uses: actions/cache/save@v6
        if: ${{ !cancelled() }}
        with:
          path: reports/nightly
          key: nightly-${{ matrix.name }}-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v7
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
      - uses: actions/download-artifact@v8
        with:
          name: linux
          path: site
      - uses: actions/download-artifact@v8
        continue-on-error: true
        with:
          name: macos
          path: site/macos
      - run: rm -rf site/products site/macos/products
      - uses: actions/upload-pages-artifact@v5
        with:
          path: site
      - id: deploy
        uses: actions/deploy-pages@v5
