"""Reading a board. Every entry and attachment is checked on the way in, so no unchecked score is ever shown."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from rfibench.errors import RfibenchError, suggest
from rfibench.files import packaged, read_json, sha256
from rfibench.leaderboard.attachments import CLAIMS, Measurement, Reproduction, attachments_folder
from rfibench.leaderboard.check import check_claim, check_entry, check_evidence
from rfibench.leaderboard.entry import Entry, entry_path, read_entry
from rfibench.leaderboard.standing import Standing
from rfibench.runs.shifts import ShiftScores

LOCAL_BOARD = Path("leaderboard")
EVIDENCE = {kind.prefix: kind for kind in (Reproduction, Measurement)}


def weights_path(board: Path, entry: Entry) -> Path:
    """Name the file in which a board keeps one seed's weights of an entry, if it keeps any."""
    return board / "weights" / entry.suite / f"{entry.name}.safetensors"


@dataclass
class Board:
    """The entries of one or more folders, and a sentence for each file there that is at fault."""

    folders: list[Path]
    standings: list[Standing] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, folder: Path | None = None) -> Self:
        """Read one folder's entries, or by default the packaged ones and those under `./leaderboard`."""
        if folder and not folder.is_dir():
            raise RfibenchError(f"{folder} is not a folder; --board names one that holds entries/.")
        places = [folder] if folder else [packaged("leaderboard"), LOCAL_BOARD]
        board = cls(list({place.resolve(): place for place in places if place.is_dir()}.values()))
        board._read_entries()
        board._read_attachments()
        return board

    @classmethod
    def open(cls, folder: Path | None = None) -> Self:
        """Read a board, and refuse it if it has a fault."""
        board = cls.read(folder)
        if board.faults:
            raise RfibenchError(f"{board.faults[0]} Mend or remove that file.")
        return board

    def find(self, reference: str, suite: str | None = None) -> Standing:
        """Find NAME or SUITE/NAME. A name that several suites have means the one in `suite`, or else in `lfm`."""
        named_suite, _, name = reference.rpartition("/")
        found = [
            each
            for each in self.standings
            if each.name.casefold() == name.casefold() and named_suite in ("", each.entry.suite)
        ]
        if not found:
            names = dict.fromkeys(each.name for each in self.standings)
            raise RfibenchError(
                f"The board has no entry {reference!r}; {suggest(name, names) if names else 'it is empty.'}"
            )
        return max(
            found, key=lambda each: (each.entry.suite == suite, each.entry.suite.startswith("lfm-"), each.entry.suite)
        )

    def kept_weights(self, standing: Standing) -> list[Path]:
        """Return the files here, or among the shipped models, that have one of the hashes which the entry gives."""
        entry = standing.entry
        paths = [weights_path(folder, entry) for folder in self.folders]
        paths += [path for path in packaged("baselines").glob("*.safetensors") if path.stem == entry.model]
        by_hash = {sha256(path): path for path in reversed(paths) if path.is_file()}
        return [by_hash[digest] for digest in entry.weights_sha256 if digest in by_hash]

    def weights(self, standing: Standing) -> list[Path]:
        """Return `kept_weights`, or say where to get them if there are none."""
        if paths := self.kept_weights(standing):
            return paths
        entry = standing.entry
        if not entry.weights_sha256:
            raise RfibenchError(f"{entry.name} was submitted as predictions alone, and names no weights.")
        ways = [f"fetch them from {entry.weights_url}"] if entry.weights_url else []
        ways += [f"look for {weights_path(LOCAL_BOARD, entry).as_posix()} in rfibench's repository"]
        ways += [f"train the model again with `{entry.command}`"] if entry.command else []
        raise RfibenchError(f"This board has no weights for {entry.name}; {', or '.join(ways)}.")

    def holder(self, entry: Entry) -> Standing | None:
        """Find the entry on the board that already has this entry's name in its suite, if there is one."""
        same_suite = (each for each in self.standings if each.entry.suite == entry.suite)
        return next((each for each in same_suite if each.name.casefold() == entry.name.casefold()), None)

    @contextmanager
    def _noting(self, path: Path) -> Iterator[None]:
        """Note an error in the block as a fault of this file, and carry on."""
        try:
            yield
        except RfibenchError as error:
            self.faults.append(str(error) if str(error).startswith(str(path)) else f"{path}: {error}")

    def _files(self, part: str) -> list[tuple[Path, Path]]:
        return [
            (folder, path)
            for folder in self.folders
            for path in sorted((folder / part).rglob("*"))
            if path.is_file() and not path.name.startswith(".")
        ]

    def _read_entries(self) -> None:
        for folder, path in self._files("entries"):
            with self._noting(path):
                entry, digest = read_entry(path)
                holder = self.holder(entry)
                if holder and holder.sha256 != digest:
                    raise RfibenchError(f"the name {entry.name!r} is taken on {entry.suite}; choose another.")
                standing = holder or Standing(entry, digest, {"suite": check_entry(entry)})
                if path != entry_path(folder, entry):
                    raise RfibenchError(
                        f"the name {entry.name!r} is taken by, or belongs in, {entry_path(folder, entry)}."
                    )
                if not holder:
                    self.standings.append(standing)

    def _read_attachments(self) -> None:
        by_folder = {
            attachments_folder(folder, each.sha256): each for folder in self.folders for each in self.standings
        }
        for _, path in self._files("records"):
            with self._noting(path):
                if (standing := by_folder.get(path.parent)) is None:
                    raise RfibenchError("it belongs to no valid entry; was its entry edited?")
                if part := CLAIMS.get(path.name):
                    standing.claims[part] = check_claim(read_json(ShiftScores, path), standing.entry, part)
                elif path.suffix == ".json" and (kind := EVIDENCE.get(path.name.partition("-")[0])):
                    check_evidence(evidence := read_json(kind, path), standing.entry, standing.sha256)
                    standing.evidence[path.name] = evidence
                else:
                    raise RfibenchError("it is no kind of attachment that this rfibench knows.")
