import pytest

from rfibench.errors import RfibenchError
from rfibench.files import Document, Marker, own_folder, write_derived, write_json, write_text


class Claim(Document):
    settings: dict[str, int]


MARKER = Marker("run.json", Claim)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("text", ["", "{", "{}", "[]", '{"format": 1}', '{"settings": "mine"}', '{"settings": {"a'])
def test_a_foreign_file_with_a_markers_name_does_not_make_a_folder_ours(tmp_path, text):
    (tmp_path / "run.json").write_text(text)
    with pytest.raises(RfibenchError, match="did not write"), own_folder(tmp_path, MARKER):
        pass
    assert contents(tmp_path) == {"run.json": text.encode()}


def test_our_marker_is_known_wherever_it_was_cut_but_not_once_it_was_edited(tmp_path):
    path = tmp_path / "run.json"
    with own_folder(tmp_path, MARKER):
        write_json(path, Claim(settings={"seed": 3}))
    assert MARKER.read(tmp_path).settings == {"seed": 3}
    whole = path.read_bytes()
    for length in range(len(whole) - 1):
        path.write_bytes(whole[:length])
        with own_folder(tmp_path, MARKER):
            assert MARKER.read(tmp_path) is None
    path.write_bytes(whole.replace(b"3", b"3,"))
    with pytest.raises(RfibenchError, match="not valid JSON"):
        MARKER.read(tmp_path)


def test_a_derived_file_is_replaced_unless_it_was_edited(tmp_path):
    path = tmp_path / "events.csv"
    write_derived(path, "one")
    write_derived(path, "two")
    assert [each.read_text() for each in tmp_path.glob("[!.]*")] == ["two"]
    path.write_text("two, with a note")
    write_derived(path, "two")
    assert path.read_text() == "two, with a note"
    write_derived(path, "three")
    path.write_text("another note")
    write_derived(path, "four")
    assert {each.name: each.read_text() for each in tmp_path.glob("[!.]*")} == {
        "events.csv": "four",
        "events.edited.csv": "two, with a note",
        "events.edited-2.csv": "another note",
    }


def test_a_replaced_file_keeps_its_link_and_its_mode(tmp_path):
    (target := tmp_path / "target").write_text("old")
    target.chmod(0o640)
    (link := tmp_path / "link").symlink_to("target")
    write_text(link, "new")
    assert (link.readlink().name, target.read_text(), target.stat().st_mode & 0o777) == ("target", "new", 0o640)
