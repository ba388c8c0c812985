"""Recomputing what entries and attachments state, from their predictions and regenerated labels."""

from rfibench.errors import RfibenchError
from rfibench.files import differences
from rfibench.leaderboard.attachments import Evidence, Measurement, Reproduction
from rfibench.leaderboard.entry import Entry
from rfibench.leaderboard.scored_data import Part, scored_data
from rfibench.runs.shifts import ShiftScores
from rfibench.scoring.metrics import score
from rfibench.scoring.scores import TOLERANCE, Scores
from rfibench.scoring.truth import Predictions
from rfibench.suites.catalog import official_suites


def require_official(suite: str, digest: str, official: bool) -> None:
    if suite not in official_suites():
        raise RfibenchError(
            f"its suite {suite!r} is not one of {', '.join(official_suites())}; only official data is accepted."
        )
    if digest != official_suites()[suite].digest or not official:
        raise RfibenchError(f"its data digest is not that of {suite}; only official data is accepted.")


def check_entry(entry: Entry) -> Predictions:
    """Refuse an entry whose scores do not follow from its predictions, and return those predictions."""
    require_official(entry.suite, entry.data_digest, entry.official)
    seeds, hashes = entry.seeds, entry.weights_sha256
    if len(set(seeds)) < len(seeds) or (hashes and not len(set(hashes)) == len(hashes) == len(seeds)):
        raise RfibenchError("it needs distinct seeds, and a distinct hash of the weights for each or for none.")
    if entry.recipe_settings and (entry.epochs, entry.trained_on) not in (
        (entry.recipe_settings.get("epochs"), entry.data_digest),
        (None, entry.trained_on),
    ):
        raise RfibenchError("its epochs on the official data differ from what its run recorded.")
    data = scored_data(entry.suite)["suite"]
    predictions = data.decode(entry.predictions, len(seeds))
    stated = entry.model_dump(mode="json", include=set(Scores.model_fields))
    _require_equal(stated, score(data.truth, predictions).model_dump(mode="json"))
    return predictions


def check_claim(claim: ShiftScores, entry: Entry, part: Part) -> Predictions:
    """Refuse scores under the shifts or on real receivers unless they follow from their predictions; return those."""
    data = scored_data(entry.suite).get(part)
    if data is None or (claim.version, claim.data_digest) != (data.version, data.digest):
        raise RfibenchError(f"its digest is not that of the official {part} data of {entry.suite}.")
    predictions = data.decode(claim.predictions, len(entry.seeds))
    rescored = ShiftScores.of(data.version, data.digest, data.truth, predictions)
    _require_equal(*(each.model_dump(mode="json", include={"accuracy"}) for each in (claim, rescored)))
    return predictions


def check_evidence(evidence: Evidence, entry: Entry, entry_sha256: str) -> None:
    """Refuse evidence that is about something else, or that does not show what it would be taken to show."""
    checks = evidence.seeds if isinstance(evidence, Reproduction) else ()
    weights = dict(zip(entry.seeds, entry.weights_sha256, strict=False))
    if (
        evidence.entry_sha256 != entry_sha256
        or any(weights.get(check.seed) != check.weights_sha256 for check in checks)
        or (isinstance(evidence, Measurement) and evidence.weights_sha256 not in (None, *entry.weights_sha256))
    ):
        raise RfibenchError("it is about another entry, or other weights.")
    if isinstance(evidence, Reproduction) and evidence.fault:
        raise RfibenchError(f"{evidence.fault}.")
    for data in scored_data(entry.suite).values():
        submitted = entry.predictions if data.digest == entry.data_digest else {}
        for given in (check.predictions[data.digest] for check in checks if data.digest in check.predictions):
            whole = {split: strings[:1] for split, strings in submitted.items()}
            data.decode(whole | {split: (text,) for split, text in given.items()}, 1)


def _require_equal(stated: object, recomputed: object) -> None:
    if keys := differences(stated, recomputed, tolerance=TOLERANCE):
        raise RfibenchError(
            f"it states scores that its predictions do not give ({', '.join(keys[:4])}); "
            "submit the run again, unedited."
        )
