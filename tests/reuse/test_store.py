"""The store's own promises: a limit, no harm from damage, and nothing of the user's removed."""

import os

import numpy as np

from oracle.execute.store import Store


def test_the_entries_that_were_used_longest_ago_go_first(tmp_path):
    store, rng = Store([tmp_path], limit=400_000), np.random.default_rng(0)
    (tmp_path / "notes.txt").write_bytes(bytes(500_000))
    for key in range(60):
        store.put(key, rng.bytes(20_000))
        for path in tmp_path.glob("*.msgpack"):
            os.utime(path, (0, path.stat().st_mtime - 10))
        assert store.get(0, bytes)
    store.trim()
    assert sum(each.stat().st_size for each in tmp_path.glob("*.msgpack")) <= 400_000
    assert store.get(59, bytes) and not store.get(1, bytes) and (tmp_path / "notes.txt").exists()


def test_an_entry_with_any_byte_changed_is_absent_or_unchanged(tmp_path):
    store = Store([tmp_path])
    store.put("key", np.arange(8.0))
    (path,) = tmp_path.glob("*.msgpack")
    whole = path.read_bytes()
    for place in range(len(whole)):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 16]) + whole[place + 1 :])
        found = store.get("key", np.ndarray)
        assert found is None or found.tolist() == [*range(8)]


def test_an_entry_under_anothers_name_is_absent(tmp_path):
    store = Store([tmp_path])
    store.put(1, "one"), store.put(2, "two")
    first, second = tmp_path.glob("*.msgpack")
    first.write_bytes(second.read_bytes())
    assert [store.get(1, str), store.get(2, str)] in (["one", None], [None, "two"])


def test_what_is_read_from_a_baseline_is_kept_for_the_next_gate(tmp_path):
    Store([tmp_path / "baseline"]).put("key", "value")
    assert Store([tmp_path / "gate"], [tmp_path / "baseline"]).get("key", str) == "value"
    assert Store([tmp_path / "gate"]).get("key", str) == "value"
    assert Store([tmp_path / "gate"]).get("key", str, only_new=True) is None


def test_a_folder_that_cannot_be_written_is_a_note(tmp_path):
    (tmp_path / "file").touch()
    store = Store([tmp_path / "file/products"])
    store.put("key", "value")
    assert "Nothing more can be kept" in store.problem and store.get("key", str) is None
