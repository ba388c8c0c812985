name: Publish the leaderboard

on:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: page

jobs:
  publish:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - run: pip install click filelock jinja2 markdown-it-py numpy pydantic pyyaml
      - run: python -m rfibench leaderboard build --board leaderboard --out site --repository "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
      - uses: actions/upload-pages-artifact@v3
        with:
          path: site
      - id: deploy
        uses: actions/deploy-pages@v4
