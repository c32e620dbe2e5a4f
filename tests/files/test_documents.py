import gzip
import io
import json
import os
import tracemalloc

import pytest
import yaml
from mutations import mutants

from pyhf_gvm import InputError
from pyhf_gvm.files.documents import MAX_DEPTH, MAX_JSON_MEGABYTES, MAX_YAML_MEGABYTES, read_document
from pyhf_gvm.files.writing import write_json, write_whole

DOCUMENT = {"name": 'a "[b\\', "values": [1, -2.5, 1e-300, 1e300], "nested": {"flag": True, "none": None}}


@pytest.fixture
def read(tmp_path):
    def saved_and_read(content, name="file.yaml"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_document(tmp_path / name)

    return saved_and_read


@pytest.mark.parametrize("dump", [json.dumps, yaml.safe_dump])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_marks_line_ends_and_suffixes_change_nothing(read, dump, mark):
    text = mark + dump(DOCUMENT, indent=2).replace("\n", "\r\n")
    for name in ("no_suffix", "FILE.YML", "file.json" if dump is json.dumps else "file.yaml"):
        assert read(text, name) == DOCUMENT


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b'{"a": 1}')))
    assert read_document("-") == {"a": 1}


def test_yaml_scalars_are_read_as_typed(read):
    text = "a: [1e-3, 1E3, −0.5, +.5, 010, no, on, '1', TRUE, 1:30, 2024-01-01]\nname: 1.10\n183: x\nno: y"
    assert read(text) == {
        "a": [0.001, 1000.0, -0.5, 0.5, 10, "no", "on", "1", True, "1:30", "2024-01-01"],
        "name": "1.10",
        "183": "x",
        "no": "y",
    }


@pytest.mark.parametrize("name", ["sample", "name", "label", "group", "unit", "poi", "epsilon", "design"])
def test_a_name_like_one_of_our_keys_holds_numbers(read, name):
    text = (
        f"epsilon: {{{name}: 0.3}}\ndesign: {{<<: {{{name}: [1, 2]}}}}\n"
        f"sources:\n- structure: {{{name}: [1, 0]}}\n  epsilon: {{{name}: {{samples: 3}}}}"
    )
    assert read(text) == yaml.safe_load(text)


def test_aliases_and_merges_are_pyyamls(read):
    text = "a: &a {x: [1, 2], y: 2}\nb: &b {y: 3, z: 4}\nc: {<<: [*a, *b], x: 0}\nd: *a"
    assert read(text) == yaml.safe_load(text)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("f.json", '{"name": "x", "a": 1, "a": 2}', 'key "a" of "x" is given twice'),
        ("f.yaml", "a: 1\nb: 2\na: 3", 'line 3: the key "a" is given twice'),
        ("f.json", '{\n"value": NaN}', 'line 2: NaN in "value" is not a finite'),
        ("f.json", '{"a": [1, -Infinity]}', "-Infinity"),
        ("f.json", '{"a": 1E+999}', "not a finite"),
        ("f.json", '{"a": ' + "9" * 5000 + "}", "not a finite"),
        ("f.yaml", "value: .NaN", '"value" is not a finite'),
        ("f.yaml", "epsilon: {high: .inf}", '"high" is not a finite'),
        ("f.yaml", "value: 1e999", "not a finite"),
        ("f.json", '{"a": 1,}', "line 1, column"),
        ("f.json", " \n", "empty"),
        ("f.yaml", "# nothing", "empty"),
        ("f.yaml", "epsilon:\n  *: 0.3", "in quotes"),
        ("f.yaml", "a:\n\tb: 1", "tabs"),
        ("f.yaml", "a: 1\n---\nb: 2", "second document"),
        ("f.yaml", "a: !!python/object:os.getcwd {}", "not supported"),
        ("f.yaml", "a: &a [*a]", "no earlier anchor"),
        ("f.json", '{"a": "é"}'.encode("latin-1"), "UTF-8"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals_name_the_file_and_the_cause(read, name, content, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read(content, name)


def test_a_missing_file_and_a_folder(tmp_path):
    for path in (tmp_path / "absent.json", tmp_path):
        with pytest.raises(InputError, match="cannot be read"):
            read_document(path)


@pytest.mark.parametrize("name", ["f.json", "f.yaml"])
def test_the_nesting_limit_is_exact(read, name):
    deepest = "[" * MAX_DEPTH + json.dumps("[" * 100) + "]" * MAX_DEPTH
    assert read(deepest, name) == json.loads(deepest)
    for text in (f"[{deepest}]", "[" * 2_000_000):
        with pytest.raises(InputError, match="nest"):
            read(text, name)


def test_aliases_count_towards_both_limits(read):
    wide = "".join(f"k{i + 1}: &k{i + 1} [{', '.join([f'*k{i}'] * 10)}]\n" for i in range(12))
    with pytest.raises(InputError, match="aliases expanded"):
        read("k0: &k0 [1]\n" + wide)
    with pytest.raises(InputError, match="nested more than"):
        read("k0: &k0 [1]\n" + "".join(f"k{i + 1}: &k{i + 1} [*k{i}]\n" for i in range(MAX_DEPTH)))


@pytest.mark.parametrize(("name", "limit"), [("f.json", MAX_JSON_MEGABYTES), ("f.yaml", MAX_YAML_MEGABYTES)])
def test_a_file_past_the_limit_is_refused_unread(tmp_path, name, limit):
    with (tmp_path / name).open("wb") as sparse:
        sparse.truncate(limit * 10**6 + 1)
    tracemalloc.start()
    with pytest.raises(InputError, match=f"larger than {limit} MB"):
        read_document(tmp_path / name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**6


@pytest.mark.parametrize(("name", "dump"), [("f.json", json.dumps), ("f.yaml", yaml.safe_dump)])
def test_damaged_files_give_strict_json_or_our_error(read, name, dump):
    outcomes = set()
    for content in mutants(dump(DOCUMENT, indent=2), seed=1, count=500):
        try:
            outcomes.add(bool(json.dumps(read(content, name), allow_nan=False)))
        except InputError:
            outcomes.add(False)
    assert outcomes == {True, False}


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def disk_full(_):
        raise OSError(28, "No space left on device")

    write_json(tmp_path / "out.json", DOCUMENT)
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(InputError, match=r"out\.json.*No space"):
        write_whole(tmp_path / "out.json", "new")
    assert [json.loads(path.read_text()) for path in tmp_path.iterdir()] == [DOCUMENT]


def test_writing_keeps_links_and_permissions(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    write_whole(link, "ε")
    assert link.is_symlink()
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == ("ε".encode(), 0o600)


def test_valid_json_that_the_fast_parser_doubts_is_read_exactly(read):
    for document in ({"seed": 2**100 + 1}, [1.5e308], {"file": "\udcff"}):
        assert read(json.dumps(document), "f.json") == document


@pytest.mark.parametrize("item", [b"[],", b"{},"])
def test_a_small_archive_that_would_fill_the_memory_is_refused(read, item):
    content = gzip.compress(b"[" + item * 20_000_000 + b"0]", compresslevel=1)
    with pytest.raises(InputError, match=r"file\.json\.gz.*MB of memory"):
        read(content, "file.json.gz")


def test_too_many_yaml_values_are_refused_before_a_later_fault_is_met(read):
    with pytest.raises(InputError, match="over 5,000,000 values"):
        read("[}" + "1," * 5_000_001 + "]")
