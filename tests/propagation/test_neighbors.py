import torch
from sklearn.neighbors import NearestNeighbors

from ssl_mnist.propagation import neighbors


def test_approximate_search_has_high_recall(embedded_digits, monkeypatch):
    monkeypatch.setattr(neighbors, "CELL_SIZE", 60)
    embeddings = embedded_digits.embeddings
    expected = torch.tensor(NearestNeighbors(n_neighbors=15).fit(embeddings).kneighbors()[1])
    actual = neighbors.find_nearest_neighbors(embeddings, 15)[1]
    assert (actual[:, :, None] == expected[:, None]).any(2).float().mean() > 0.95
