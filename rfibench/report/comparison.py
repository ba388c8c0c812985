"""The files of a comparison: its table in three forms, its figures, and a page with all of it."""

from collections.abc import Sequence
from pathlib import Path

from rfibench.csv_files import dicts_to_csv
from rfibench.files import Marker, own_folder, require_same, write_derived, write_json
from rfibench.markdown import markdown_text
from rfibench.report.charts import comparison_charts
from rfibench.report.columns import choose_columns, comparison_table, numbers
from rfibench.report.pages import templates
from rfibench.report.pictures import save_charts
from rfibench.report.summaries import paired_table
from rfibench.runs.comparison import Comparison
from rfibench.runs.naming import differing_settings
from rfibench.runs.stored import REPORT

COMPARISON = Marker("comparison.json", Comparison)


def write_comparison(folder: Path, comparison: Comparison, columns: Sequence[str] | None = None) -> None:
    """Write a comparison's files without losing a user's edits. The CSV file has every column, whatever is named."""
    results, table = comparison.labelled, comparison_table(comparison.labelled, columns)
    tables = {
        "table.md": table.markdown() + "".join(f"\n{markdown_text(note)}\n" for note in comparison.notes),
        "table.tex": table.latex(),
        "table.csv": dicts_to_csv(_csv_rows(comparison)),
        "paired.md": paired_table(comparison).markdown(),
    }
    with own_folder(folder, COMPARISON):
        if stored := COMPARISON.read(folder):
            require_same(folder, stored, comparison)
        else:
            write_json(folder / COMPARISON.name, comparison)
        for name, text in tables.items():
            write_derived(folder / name, text)
        page = templates().get_template("comparison.html")
        shown = {
            "comparison": comparison,
            "results": table,
            "columns": choose_columns(results.values(), columns),
            "figures": save_charts(folder, comparison_charts(results)),
        }
        write_derived(folder / REPORT, page.render(shown))


def _csv_rows(comparison: Comparison) -> list[dict[str, object]]:
    """Make a CSV row for each run. Each setting in which the runs differ gets a column, for pivoting an ablation."""
    trained = {name: result for name, result in comparison.results.items() if result.recipe_settings}
    settings = differing_settings(trained) if trained else {}
    return [
        {"name": comparison.labels.get(name, name), **numbers(result)}
        | {"run": name, "claimed": name in comparison.claimed, **settings.get(name, {})}
        for name, result in comparison.results.items()
    ]
