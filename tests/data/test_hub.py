"""The real clients, each in a process of its own, against a stand-in on loopback."""

import os
import subprocess
import sys
import threading

import pytest

import rfibench
from rfibench.data.hub import tag_of
from rfibench.suites.plan import make_plan
from tests.data.hub_stand_in import TOKEN, Hub, Repository

LOAD = """
import datasets
datasets.config.USE_PARQUET_EXPORT = False  # It would ask a second host, the Hub's dataset viewer.
for streaming in (False, True):
    rows = list(datasets.load_dataset("me/lfm", streaming=streaming)["test"])
    print(len(rows), rows[3]["i"][0])
"""


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with Hub() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for key, value in {
            "HF_ENDPOINT": server.url,
            "HF_HOME": tmp_path / "hf",
            "HF_TOKEN": TOKEN,
            "HF_HUB_OFFLINE": 0,
            "HF_HUB_ETAG_TIMEOUT": 60,
            "HF_HUB_DISABLE_UPDATE_CHECK": 1,
        }.items():
            monkeypatch.setenv(key, str(value))
        yield server
        server.shutdown()


def refusal(cli, *arguments, **env):
    process = cli.start(*arguments, env=env)
    message = process.communicate()[1]
    assert process.returncode == 1
    assert "Traceback" not in message
    return message


def test_publish_then_load_and_run(cli, hub, tiny):
    tag = cli.process("publish", tiny.folder, "--repo", "me/lfm", "--json").json()["tag"]
    loaded = subprocess.run([sys.executable, "-c", LOAD], env=os.environ, capture_output=True, text=True)
    assert loaded.stdout == f"30 {float(tiny.load('test').iq[3, 0, 0])}\n" * 2, loaded.stderr
    result = cli.process(
        "run", "--model", "matched-cnn", "--data", f"hf://me/lfm@{tag}", "--set", "epochs=1", "--json"
    ).json()
    assert result["data_digest"] == tiny.manifest.digest
    repository = hub.repositories["me/lfm"]
    assert b'load_dataset("me/lfm")' in repository.commits[repository.refs[tag]]["README.md"]


def test_only_official_data_takes_the_suites_tag(tiny):
    assert tag_of(tiny.manifest) == f"lfm-v1-{tiny.manifest.digest[:8]}"
    assert tag_of(tiny.manifest.model_copy(update={"digest": make_plan().official_digest})) == "lfm-v1"


def test_an_interrupted_upload_is_repeated_and_a_tag_never_moves(cli, hub, tiny):
    publish, tag = ("publish", tiny.folder, "--repo", "me/lfm"), tag_of(tiny.manifest)
    hub.refuse_commits = True
    assert "repeat the command" in refusal(cli, *publish)
    hub.refuse_commits = False
    cli.process(*publish)
    assert hub.uploads == 4
    assert "already holds" in cli.process(*publish).stderr
    refs, other = hub.repositories["me/lfm"].refs, rfibench.build_dataset(snr="0", size=40)
    refs[tag_of(other.manifest)] = before = refs[tag]
    assert "never moved" in refusal(cli, "publish", other.folder, "--repo", "me/lfm")
    assert refs["main"] == before


def test_failures_get_a_clear_message(cli, hub, tiny):
    publish = "publish", tiny.folder, "--repo", "me/lfm"
    assert "needs a Hugging Face token" in refusal(cli, *publish, HF_TOKEN="")
    assert "HF_TOKEN" in refusal(cli, *publish, HF_TOKEN="hf_wrong")
    assert "has no dataset me/lfm" in refusal(cli, "show", "hf://me/lfm")
    cli.process(*publish)
    assert "no revision 'v9'" in refusal(cli, "show", "hf://me/lfm@v9")
    hub.damage_downloads = True
    assert "is damaged" in refusal(cli, "show", "hf://me/lfm")
    hub.damage_downloads = False
    assert tiny.manifest.digest[:12] in cli.process("show", "hf://me/lfm").stdout


def test_private_data_never_reaches_a_public_repository(cli, hub, tiny):
    hub.repositories["me/open"] = Repository()
    assert "is public" in refusal(cli, "publish", tiny.folder, "--repo", "me/open", "--private")
    assert (hub.uploads, len(hub.repositories["me/open"].commits)) == (0, 1)
    hub.private_by_default.add("firm")
    cli.process("publish", tiny.folder, "--repo", "me/new", "--private")
    cli.process("publish", tiny.folder, "--repo", "firm/new")
    assert hub.repositories["me/new"].private and hub.repositories["firm/new"].private


def test_a_gated_repository_is_called_so(cli, hub):
    hub.repositories["me/lfm"] = Repository(gated=True)
    assert "me/lfm is gated" in refusal(cli, "show", "hf://me/lfm")
