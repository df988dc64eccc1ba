import os

import numpy as np
import pytest

from ssl_mnist.app.label_store import LabelChange, LabelStore, normalize_class_name
from ssl_mnist.base.errors import UserError
from ssl_mnist.io.collection import ImageCollection
from ssl_mnist.io.inputs import open_collection
from ssl_mnist.io.label_merging import apply_label_file

IMAGES = np.zeros((4, 8, 8), np.uint8)


@pytest.fixture
def store(tmp_path):
    return LabelStore(tmp_path / "labels.csv", ImageCollection.from_array(IMAGES))


def test_change_preserves_external_edits(store):
    store.apply_changes([LabelChange(0, "", "cat")])
    store.path.write_text("file;label;note\n0;lynx;tufted ears\n1;dog;\n")
    assert store.apply_changes([LabelChange(2, "", "cat")]) == []
    assert store.path.read_text() == "file;label;note\n0;lynx;tufted ears\n1;dog;\n2;cat;\n"
    assert not store.lost_labels


def test_change_with_stale_old_label_is_rejected(store):
    store.path.write_text("file,label\n0,lynx\n")
    assert store.apply_changes([LabelChange(0, "cat", ""), LabelChange(1, "", "dog")]) == [0]
    assert store.labels == ["lynx", "dog", "", ""]


def test_change_is_idempotent(store):
    assert (
        store.apply_changes([LabelChange(0, "", "cat")])
        == store.apply_changes([LabelChange(0, "", "cat")])
        == []
    )
    assert store.path.read_text() == "file,label\n0,cat\n"


@pytest.mark.parametrize("is_restarted", [False, True])
def test_labels_lost_to_a_stale_copy_are_restored_without_reverting_its_edits(store, is_restarted):
    store.apply_changes([LabelChange(0, "", "cat"), LabelChange(1, "", "cat")])
    stale = store.path.read_text().replace("1,cat", "1,lynx")
    store.apply_changes([LabelChange(0, "cat", "dog"), LabelChange(2, "", "cat")])
    store.path.write_text(stale)
    store = LabelStore(store.path, store.collection) if is_restarted else store
    store.apply_changes([LabelChange(3, "", "owl")])
    assert store.lost_labels == {0: "dog", 2: "cat"}
    store.restore_lost_labels([0, 2])
    assert (store.labels, store.lost_labels) == (["dog", "lynx", "cat", "owl"], {})


def test_row_deleted_from_a_stale_copy_is_an_edit_even_after_later_labels(store):
    for index in range(3):
        store.apply_changes([LabelChange(index, "", "cat")])
    store.path.write_text("file,label\n1,cat\n")
    store.apply_changes([LabelChange(3, "", "owl")])
    for reopened in store, LabelStore(store.path, store.collection):
        assert (reopened.lost_labels, reopened.edited_indices) == ({0: "cat", 2: "cat"}, {0})


def test_history_of_an_earlier_release_restores_a_label(store):
    store.path.write_text("file,label\n0,cat\n")
    store.history.path.write_text('{"0": ["", "cat", "dog"]}')
    assert LabelStore(store.path, store.collection).lost_labels == {0: "dog"}


def test_discarded_labels_are_not_lost_after_a_restart(store):
    store.apply_changes([LabelChange(0, "", "cat")])
    store.path.write_text("file,label\n")
    store.reload_if_changed()
    assert store.lost_labels == {0: "cat"}
    store.discard_lost_labels([0])
    assert not LabelStore(store.path, store.collection).lost_labels


def test_history_is_ignored_without_a_label_file(store):
    store.apply_changes([LabelChange(0, "", "cat")])
    store.path.unlink()
    assert not LabelStore(store.path, store.collection).lost_labels


def test_undone_label_is_not_lost(store):
    store.apply_changes([LabelChange(0, "", "cat")])
    store.apply_changes([LabelChange(0, "cat", "")])
    assert (store.labels[0], store.lost_labels) == ("", {})


def test_array_labels_are_copied_on_the_first_write(tmp_path):
    collection = ImageCollection.from_array(IMAGES, [7, 8, -1, -1])
    LabelStore(tmp_path / "labels.csv", collection).apply_changes([LabelChange(2, "", "9")])
    assert apply_label_file(collection, tmp_path / "labels.csv").labels == ["7", "8", "9", ""]


def test_directory_labels_can_be_renamed_but_not_removed(write_images, tmp_path):
    names = {0: "cat/a.png", 1: "dog/b.png", 2: "unlabeled/c.png"}
    collection = open_collection(write_images(tmp_path / "images", names))
    store = LabelStore(tmp_path / "labels.csv", collection)
    assert store.apply_changes([LabelChange(1, "dog", "")]) == [1]
    store.apply_changes([LabelChange(0, "cat", "kitten")])
    assert apply_label_file(collection, store.path).labels == ["kitten", "dog", ""]


def test_invalid_external_edit_is_reported_and_not_overwritten(store):
    store.path.write_text(invalid := "file,label\n99,cat\n")
    assert "Row 2" in store.check_file()
    with pytest.raises(UserError):
        store.apply_changes([LabelChange(0, "", "dog")])
    assert store.path.read_text() == invalid


def test_read_only_file_is_not_replaced(store, monkeypatch):
    store.apply_changes([LabelChange(0, "", "cat")])
    monkeypatch.setattr(os, "access", lambda path, _: path != store.path)  # root ignores file modes
    assert "Permission denied" in store.check_file()
    with pytest.raises(PermissionError):
        store.apply_changes([LabelChange(1, "", "dog")])


def test_class_name_is_normalized_as_in_a_label_file():
    assert [normalize_class_name(name) for name in (" red\n fox ", "1.0")] == ["red fox", "1"]
    with pytest.raises(UserError, match="another name"):
        normalize_class_name("unlabeled")
