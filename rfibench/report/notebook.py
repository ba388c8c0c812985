"""How results show themselves in a notebook."""

from collections.abc import Iterable
from html import escape

from rfibench.report import summaries
from rfibench.report.columns import comparison_table
from rfibench.report.table import Table
from rfibench.runs.comparison import Comparison
from rfibench.runs.result import Costs, Result
from rfibench.runs.shifts import ShiftScores


def _html(parts: Iterable[Table | str]) -> str:
    """Join tables and sentences as HTML. The CSS classes keep a notebook from reading `$name$` as mathematics."""
    body = "".join(part.html() if isinstance(part, Table) else f"<p>{escape(part)}</p>" for part in parts)
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def result_html(result: Costs) -> str:
    return _html(summaries.result_parts(result) if isinstance(result, Result) else summaries.cost_tables(result))


def comparison_html(comparison: Comparison) -> str:
    return _html([comparison_table(comparison.labelled), *summaries.comparison_remarks(comparison)])


def shifts_html(scores: ShiftScores) -> str:
    return _html([summaries.own_shift_table(scores)])
