name: Check entries

on:
  pull_request:
    paths: ["leaderboard/**"]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      # The checker is the base branch's. Of the pull request, only the files under leaderboard/ are read.
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          path: submission
          sparse-checkout: leaderboard
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install click numpy pydantic
      - run: python -m rfibench leaderboard check --board submission/leaderboard --base leaderboard
