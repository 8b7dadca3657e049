name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: nightly

jobs:
  matrix:
    strategy:
      fail-fast: false
      matrix:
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
      - name: Restore the previous report, which holds the history
        uses: actions/cache/restore@v4
        with:
          path: reports/nightly
          key: nightly-${{ matrix.name }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: nightly-${{ matrix.name }}-
      - run: pip install tox
      - run: tox -e nightly -- --backends ${{ matrix.backends }}
      - name: Write the job summary
        if: ${{ !cancelled() && hashFiles('reports/nightly/matrix.md') != '' }}
        # A summary may hold 1 MiB.
        run: head -c 1000000 reports/nightly/matrix.md >> "$GITHUB_STEP_SUMMARY"
      # A new finding fails the job, and that is the night whose report matters most.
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

  publish:
    needs: matrix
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
