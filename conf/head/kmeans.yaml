# After training, classify by K-means on the labeled images' latents and a logistic regression.
_target_: ssl_mnist.inference.kmeans_head.fit_kmeans_head
_partial_: true
clusters: 35
nearest_only: false # true shows the regression only which center is nearest
seed: ${seed}
