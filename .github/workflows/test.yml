name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - run: .ci/run

  light:
    name: Digests and the light install on ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - run: pip install --requirement requirements-light.txt && pip install --no-deps .
      # A default build fails unless it has the pinned digest.
      - run: |
          rfibench build-dataset
          rfibench build-dataset --shifts
          rfibench build-dataset --suite gnss
          rfibench build-dataset --suite gnss-mix
          rfibench leaderboard check
          python -c "import numpy; numpy.random.default_rng(0).normal(0, 20, 1000000).astype('i1').tofile('noise.bin')"
          rfibench classify noise.bin --format ci8 --sample-rate 10e6
