"""Datasets to and from the Hugging Face Hub."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, get_token, hf_hub_download
from huggingface_hub import errors as hub_errors

from rfibench.data.card import CARD, render_card
from rfibench.data.manifest import MANIFEST, Manifest
from rfibench.data.reader import Dataset
from rfibench.data.verify import verify_digest
from rfibench.errors import RfibenchError, first_line
from rfibench.files import read_json
from rfibench.progress import say, size

LOG_IN = "run `hf auth login`, or set HF_TOKEN"


@contextmanager
def _explained(repository: str, revision: str | None = None) -> Iterator[None]:
    """Turn the Hub client's errors into messages that name the cause and the way out."""
    if repository.count("/") != 1:
        raise RfibenchError(f"{repository!r} is not a repository on the Hub; write USER/NAME.")
    try:
        yield
    except hub_errors.HFValidationError:
        raise RfibenchError(f"{repository!r} is not a repository on the Hub; write USER/NAME.") from None
    except hub_errors.GatedRepoError:
        raise RfibenchError(f"{repository} is gated; ask for access on its page on the Hub, then {LOG_IN}.") from None
    except hub_errors.RepositoryNotFoundError:
        raise RfibenchError(
            f"The Hub has no dataset {repository}; check the name, or if it is private, {LOG_IN}."
        ) from None
    except hub_errors.RevisionNotFoundError:
        raise RfibenchError(f"{repository} has no revision {revision!r}; check the tag, or leave it out.") from None
    except hub_errors.LocalEntryNotFoundError:
        raise RfibenchError(
            f"Cannot reach the Hub for {repository}; check the network, and repeat the command."
        ) from None
    except hub_errors.EntryNotFoundError:
        raise RfibenchError(
            f"{repository} lacks {MANIFEST} or a file that it lists; it must come from rfibench publish."
        ) from None
    except hub_errors.HfHubHTTPError as error:
        status = error.response.status_code
        fix = f"{LOG_IN}, with a token that has access" if status in (401, 403) else "repeat the command, which resumes"
        raise RfibenchError(f"The Hub refused a request for {repository} (HTTP {status}); {fix}.") from error
    except RfibenchError:
        raise
    except Exception as error:  # The client passes on its HTTP library's errors, and wraps those of an upload.
        cause = first_line(error)
        raise RfibenchError(
            f"The transfer of {repository} broke off ({cause}); repeat the command, which resumes."
        ) from error


def tag_of(manifest: Manifest) -> str:
    """Name a dataset's tag on the Hub.

    Only official data gets the suite's plain version, and other data its digest too.
    """
    return manifest.name if manifest.official else f"{manifest.name}-{manifest.digest[:8]}"


def _fetch(repository: str, name: str, revision: str | None) -> Path:
    return Path(hf_hub_download(repository, name, repo_type="dataset", revision=revision))


def publish(dataset: Dataset, repository: str, private: bool = False) -> str:
    """Upload in one commit, and tag it. Returns the tag. Files that reached the Hub earlier are not sent again."""
    if dataset.manifest.real:
        raise RfibenchError(
            f"{dataset.folder} holds other people's recordings, some under non-commercial licences, so it is never "
            "published; others can make it with rfibench build-dataset --suite gnss-real."
        )
    manifest, tag, api = dataset.manifest, tag_of(dataset.manifest), HfApi()
    with _explained(repository):
        if not get_token():
            raise RfibenchError(f"Publishing needs a Hugging Face token that may write; {LOG_IN}.")
        verify_digest(dataset)
        # None leaves a new repository's visibility to its organisation. An existing one always keeps its own.
        api.create_repo(repository, repo_type="dataset", private=private or None, exist_ok=True)
        if private and not api.dataset_info(repository).private:
            raise RfibenchError(
                f"{repository} exists and is public, so nothing was uploaded; "
                "make it private on the Hub, or choose another --repo."
            )
        try:
            tagged = read_json(Manifest, _fetch(repository, MANIFEST, tag))
        except hub_errors.RevisionNotFoundError:
            say(f"Uploading {size(sum(shard.bytes for shard in manifest.files))} to {repository}.")
            api.create_tag(repository, repo_type="dataset", tag=tag, revision=_commit(api, dataset, repository))
            return tag
    if tagged.digest != manifest.digest:
        raise RfibenchError(
            f"The tag {tag} of {repository} names other data, and a tag is never moved; choose another --repo."
        )
    say(f"{repository} already holds this data.")
    return tag


def _commit(api: HfApi, dataset: Dataset, repository: str) -> str:
    present = [name for name in api.list_repo_files(repository, repo_type="dataset") if not name.startswith(".")]
    if present and MANIFEST not in present:
        raise RfibenchError(f"{repository} holds other files ({present[0]}); choose a new or empty --repo.")
    earlier = read_json(Manifest, _fetch(repository, MANIFEST, None)).files if present else ()
    names = [*(shard.path for shard in dataset.manifest.files), MANIFEST]
    operations: list[CommitOperationAdd | CommitOperationDelete] = [
        *(CommitOperationAdd(name, dataset.folder / name) for name in names),
        CommitOperationAdd(CARD, render_card(dataset.folder, dataset.manifest, repository).encode()),
        # The earlier data stays under its own tag.
        *(CommitOperationDelete(shard.path) for shard in earlier if shard.path not in names),
    ]
    message = f"Publish {dataset.manifest.name}, digest {dataset.manifest.digest}"
    return api.create_commit(repository, operations, commit_message=message, repo_type="dataset").oid


def download(reference: str) -> Dataset:
    """Download the dataset `USER/NAME[@REVISION]` into the Hub's cache, and verify its checksums and its digest."""
    repository, _, revision = reference.partition("@")
    with _explained(repository, revision):
        dataset = Dataset(_fetch(repository, MANIFEST, revision or None).parent)
        for shard in dataset.manifest.files:
            _fetch(repository, shard.path, dataset.folder.name)  # The folder is named after the commit.
    if damaged := dataset.damaged_shards():
        for path in (dataset.folder / shard.path for shard in damaged):
            path.resolve().unlink(missing_ok=True)
            path.unlink(missing_ok=True)
        raise RfibenchError(
            f"The download of {damaged[0].path} from {repository} is damaged; repeat the command to fetch it again."
        )
    verify_digest(dataset)
    return dataset
