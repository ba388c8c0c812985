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
          python-version: "3.11"
      - run: .ci/run

  digests:
    name: Digests with ${{ matrix.numpy }}
    runs-on: ubuntu-latest
    strategy:
      matrix:
        numpy: ["numpy==2.0.0", "numpy<2.6"]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "$NUMPY" click filelock jinja2 numba platformdirs pyarrow pydantic pyyaml rich
        env:
          NUMPY: ${{ matrix.numpy }}
      # A default build fails unless it has the pinned digest.
      - run: |
          python -m rfibench build-dataset
          python -m rfibench build-dataset --shifts
          python -m rfibench build-dataset --suite gnss
