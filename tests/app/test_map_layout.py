from sklearn.decomposition import PCA
from sklearn.manifold import trustworthiness

from ssl_mnist.app.map_layout import compute_layout
from ssl_mnist.propagation.graph import build_knn_graph


def test_layout_preserves_neighbors_far_better_than_pca(embedded_digits):
    embeddings = embedded_digits.embeddings[:1000]
    positions = compute_layout(embeddings, build_knn_graph(embeddings, 15))
    assert positions.min() == 0 and positions.max() == 1
    baseline = trustworthiness(embeddings, PCA(2, random_state=0).fit_transform(embeddings))
    assert trustworthiness(embeddings, positions) > max(0.9, baseline + 0.1)


def test_identical_images_have_finite_positions(embedded_digits):
    embeddings = embedded_digits.embeddings[:1].repeat(20, 1)
    assert compute_layout(embeddings, build_knn_graph(embeddings, 15)).isfinite().all()
