"""The README and the docs as pages of the site, with their links rewritten to work there."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt
from markdown_it.token import Token

from rfibench.files import packaged, read_text
from rfibench.leaderboard.markdown_page import END, START

TOP_PAGES = {"README.md": "about.html", "CONTRIBUTING.md": "contributing.html", "CHANGELOG.md": "changelog.html"}
ELSEWHERE = {"leaderboard/README.md": "index.html", "CITATION.cff": "cite.html", "LICENSE": "LICENSE.txt"}
SENTENCE_LENGTH = 40  # in characters, for any cell but the first, which names its row


@dataclass(frozen=True)
class Page:
    path: str
    title: str
    sections: list[str]
    html: str


def project_root() -> Path:
    """Find the folder that holds the README and the docs, in a checkout or in the installed package."""
    return packaged("docs").parent


class Manual:
    """Renders the docs as pages. A link to a file that the site lacks leads to the repository, if one is named."""

    def __init__(self, repository: str | None) -> None:
        self.repository = repository
        docs = {f"docs/{path.name}": f"docs/{path.stem}.html" for path in sorted(packaged("docs").glob("*.md"))}
        self.sources = docs | TOP_PAGES
        self.pictures: set[str] = set()
        self._markdown = MarkdownIt("commonmark").enable(["table", "strikethrough"])

    def pages(self) -> Iterator[Page]:
        """Render each page, and note in `pictures` the files that they show."""
        for source, path in self.sources.items():
            text = read_text(project_root() / source)
            # The README's tables are of the board that it was written with, which need not be this site's.
            tokens = self._markdown.parse(re.sub(f"^{START}$.*?^{END}$", "", text, flags=re.DOTALL | re.MULTILINE))
            headings = _name_headings(tokens)
            _mark_tables_of_sentences(tokens)
            for token in tokens:
                self._lead_links(token.children or [], source, path)
            html = self._markdown.renderer.render(tokens, self._markdown.options, {})
            html = html.replace("<table", '<div class="scroll"><table').replace("</table>", "</table></div>")
            yield Page(path, headings[0] if headings else source, headings[1:], html)

    def _lead_links(self, tokens: list[Token], source: str, page: str) -> None:
        """Rewrite the links and pictures among some tokens. A link that has nowhere to lead becomes plain text."""
        unlinked = False
        for token in tokens:
            if token.type == "link_close":
                token.hidden, unlinked = unlinked, False
            elif key := {"link_open": "href", "image": "src"}.get(token.type):
                address = self._address(str(token.attrs[key]), source, page, picture=key == "src")
                token.attrs[key] = address or ""
                if key == "href":
                    token.hidden = unlinked = address is None

    def _address(self, written: str, source: str, page: str, picture: bool) -> str | None:
        """Turn a link in the Markdown file `source` into one for the site's `page`, or None if it has no target."""
        parts = urlsplit(written)
        if parts.scheme or not parts.path:
            return written
        target = posixpath.normpath(posixpath.join(posixpath.dirname(source), unquote(parts.path)))
        if picture:
            self.pictures.add(target)
        elif target in ELSEWHERE:
            return posixpath.relpath(ELSEWHERE[target], posixpath.dirname(page))
        elif target in self.sources:
            target = self.sources[target]
        else:
            return self.repository and f"{self.repository}/blob/HEAD/{target}"
        return posixpath.relpath(target, posixpath.dirname(page)) + f"#{parts.fragment}" * bool(parts.fragment)


def _plain_text(inline: Token) -> str:
    return "".join(child.content for child in inline.children or ())


def _mark_tables_of_sentences(tokens: list[Token]) -> None:
    """Mark each table that holds sentences, and give every cell its heading, so that a phone can stack the cells."""
    for opening, inline in pairwise(tokens):
        if opening.type == "table_open":
            table, headings = opening, list[str]()
        elif opening.type == "th_open":
            headings.append(_plain_text(inline))
        elif opening.type == "tr_open":
            columns = enumerate(headings)
        elif opening.type == "td_open":
            column, opening.attrs["data-heading"] = next(columns)
            if column and len(_plain_text(inline)) > SENTENCE_LENGTH:
                table.attrs["class"] = "sentences"


def _name_headings(tokens: list[Token]) -> list[str]:
    """Give each heading the id that GitHub gives it, so that links to sections hold, and return their texts."""
    texts = []
    for opening, inline in pairwise(tokens):
        if opening.type == "heading_open":
            texts.append(_plain_text(inline))
            opening.attrs["id"] = re.sub(r"[^\w -]", "", texts[-1].lower()).replace(" ", "-")
    return texts
