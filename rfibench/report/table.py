"""A table of text, and its forms: terminal, Markdown, HTML and LaTeX. Cells stay text in each."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from html import escape

from rfibench.markdown import markdown_text

LATEX_ESCAPES = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "*": "{*}",
    "≥": r"$\geq$",
    "±": r"$\pm$",
    "–": "--",
    "†": r"\dag{}",
}


def one_line(cell: str) -> str:
    return "".join(character if character.isprintable() else " " for character in cell)


@dataclass(frozen=True)
class Table:
    """A table of text. The first `text_columns` are aligned left, and the rest right.

    `best` holds the row and the column of each cell that HTML and LaTeX set in bold.
    """

    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    text_columns: int = 1
    best: Collection[tuple[int, int]] = ()

    def _lines(self) -> list[list[str]]:
        return [[one_line(cell) for cell in line] for line in (self.headers, *self.rows)]

    def text(self) -> str:
        lines = self._lines()
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        justify = [str.ljust if k < self.text_columns else str.rjust for k in range(len(widths))]
        return "\n".join(
            "  ".join(justify[k](cell, widths[k]) for k, cell in enumerate(line)).rstrip() for line in lines
        )

    def markdown(self) -> str:
        lines = [[markdown_text(cell) for cell in line] for line in self._lines()]
        lines.insert(1, ["---" if k < self.text_columns else "--:" for k in range(len(self.headers))])
        return "".join(f"| {' | '.join(line)} |\n" for line in lines)

    def _marked_up(self, plain: Callable[[str], str], bold: str) -> list[list[str]]:
        """Escape each cell, and put the best ones in the place of the % in `bold`."""
        return [
            [bold.replace("%", plain(cell)) if (row, k) in self.best else plain(cell) for k, cell in enumerate(line)]
            for row, line in enumerate(self._lines(), -1)
        ]

    def html(self) -> str:
        def row(tag: str, cells: list[str]) -> str:
            texts = "".join(f'<{tag} class="text"><span>{cell}</span></{tag}>' for cell in cells[: self.text_columns])
            return f"<tr>{texts}{''.join(f'<{tag}>{cell}</{tag}>' for cell in cells[self.text_columns :])}</tr>\n"

        header, *rows = self._marked_up(escape, "<b>%</b>")
        body = "".join(row("td", cells) for cells in rows)
        return f"<table>\n<thead>{row('th', header)}</thead>\n<tbody>\n{body}</tbody>\n</table>"

    def latex(self) -> str:
        """Write a `tabular`, which needs the booktabs package."""
        escapes = str.maketrans(LATEX_ESCAPES)
        lines = self._marked_up(lambda cell: cell.translate(escapes), r"\textbf{%}")
        header, *rows = (" & ".join(line) + r" \\" for line in lines)
        columns = "l" * self.text_columns + "r" * (len(self.headers) - self.text_columns)
        return "\n".join(
            [
                rf"\begin{{tabular}}{{{columns}}}",
                r"\toprule",
                header,
                r"\midrule",
                *rows,
                r"\bottomrule",
                "\\end{tabular}\n",
            ]
        )
