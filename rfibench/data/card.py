"""The dataset card, which makes a dataset's folder a Hugging Face repository."""

import inspect
from pathlib import Path
from typing import Any

import pyarrow as pa
import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from rfibench.data.manifest import Manifest
from rfibench.data.shards import SETS, read_schema
from rfibench.files import fingerprint
from rfibench.markdown import markdown_text

CARD = "README.md"
DTYPES = {"double": "float64", "float": "float32"}


def _feature(field: pa.Field, classes: tuple[str, ...]) -> dict[str, Any]:
    kind = field.type
    if field.name in ("label", SETS):
        label = {"class_label": {"names": {str(n): name for n, name in enumerate(classes)}}}
        return {"name": field.name, "list" if field.name == SETS else "dtype": label}
    if pa.types.is_fixed_size_list(kind):
        return {"name": field.name, "list": DTYPES[str(kind.value_type)], "length": kind.list_size}
    if pa.types.is_list(kind):
        return {"name": field.name, "list": DTYPES[str(kind.value_type)]}
    return {"name": field.name, "dtype": DTYPES.get(str(kind), str(kind))}


def _header(manifest: Manifest, schema: pa.Schema) -> dict[str, Any]:
    """Make the card's YAML header, from which `datasets` learns the splits and the columns."""

    def split_bytes(split: str) -> int:
        return sum(shard.bytes for shard in manifest.files if shard.split == split)

    return {
        "pretty_name": f"rfibench {manifest.name}",
        **({"license": "cc-by-4.0"} if manifest.plan else {}),
        "tags": [
            "gnss",
            "radio-frequency-interference",
            "jamming",
            "signal-classification",
            *["synthetic"] * bool(manifest.plan),
        ],
        "configs": [
            {
                "config_name": "default",
                # `datasets` keys its cache on this entry, so it must change with the rows and with the classes' names.
                "description": f"digest {manifest.digest}, task {fingerprint(manifest.task)[:12]}",
                "data_files": [{"split": split, "path": f"data/{split}-*"} for split in manifest.rows],
            }
        ],
        "dataset_info": {
            "config_name": "default",
            "features": [_feature(field, manifest.task.classes) for field in schema],
            "splits": [
                {"name": split, "num_bytes": split_bytes(split), "num_examples": rows}
                for split, rows in manifest.rows.items()
            ],
        },
    }


def render_card(folder: Path, manifest: Manifest, repository: str | None = None) -> str:
    """Write the text of a dataset's card. Its example of loading names the repository, if there is one."""
    header = yaml.safe_dump(_header(manifest, read_schema(folder / manifest.files[0].path)), sort_keys=False)
    templates = Environment(
        loader=PackageLoader("rfibench.data"), undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    templates.filters["markdown_text"] = markdown_text
    if manifest.plan:
        family_card = Path(inspect.getfile(type(manifest.plan.suite))).with_name("card.md.j2")
        template = templates.from_string(family_card.read_text(encoding="utf-8"))
    else:
        template = templates.get_template("real.md.j2" if manifest.real else "recordings.md.j2")
    return template.render(header=header, manifest=manifest, plan=manifest.plan, repository=repository)
