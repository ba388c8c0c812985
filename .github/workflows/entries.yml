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
      # This is GitHub's trial merge of the pull request. Its first parent is the base branch as it was merged with,
      # which the event's own base.sha can lag behind.
      - uses: actions/checkout@v4
        with:
          path: submission
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.14"
      - run: pip install click numpy pydantic
      # The checker is the base branch's. Of the pull request, only the files under leaderboard/ are read.
      - name: Check
        run: |
          git -C submission worktree add --detach ../base HEAD^1
          cd base
          python -m rfibench leaderboard check --board ../submission/leaderboard --base leaderboard
