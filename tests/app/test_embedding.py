import shutil
from dataclasses import replace

from ssl_mnist.app import embedding
from ssl_mnist.app.embedding import EmbeddingGraph, EncoderSelection, embed_images
from ssl_mnist.app.worker import Failures
from ssl_mnist.io.inputs import open_collection


def test_graph_grows_in_stages_and_unreadable_file_is_reported(images, tmp_path, monkeypatch):
    monkeypatch.setattr(embedding, "FIRST_STAGE_SIZE", 20)
    monkeypatch.setattr("ssl_mnist.io.collection.MAX_CHUNK_IMAGES", 20)
    (shutil.copytree(images.directory, tmp_path / "copy") / "100.png").write_text("no image")
    messages = list(embed_images(open_collection(tmp_path / "copy"), None))
    graphs = [message for message in messages if isinstance(message, EmbeddingGraph)]
    assert [len(graph.indices) for graph in graphs] == [20, 80, 179]
    (failures,) = (message for message in messages if isinstance(message, Failures))
    assert "100.png" in failures.messages[0]


def test_embeddings_are_not_recomputed_for_the_same_selection(messages, images):
    repeated = list(embed_images(open_collection(images.directory), messages[0].overrides))
    assert [(type(message), message.kind) for message in repeated] == [(EncoderSelection, "glyphs")]


def test_failed_first_download_is_reported_and_labeling_continues(color_dataset):
    unlabeled = replace(open_collection(color_dataset / "train"), labels=[""] * 90)
    selection, *messages = embed_images(unlabeled, None)
    failures = [text for x in messages if isinstance(x, Failures) for text in x.messages]
    assert selection.kind == "images"
    assert "Could not download" in failures[0]
    assert len(messages[-1].indices) == 90
