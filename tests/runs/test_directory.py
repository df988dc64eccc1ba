import zipfile

import pytest


@pytest.mark.parametrize(
    "overrides",
    [
        "method=self_training",
        "method=fixmatch head=kmeans head.clusters=10 callbacks=best_checkpoint logger=csv",
        "model=dense model.network=ssl_mnist.networks.dense.DenseAutoencoder",
    ],
)
def test_stored_run_contains_no_package_import_path(train, small_dataset, overrides):
    run = train(*small_dataset, "steps=2", *overrides.split())
    with zipfile.ZipFile(run.directory / "checkpoints/last.ckpt") as archive:
        pickled = archive.read(next(x for x in archive.namelist() if x.endswith("data.pkl")))
    for content in (run.directory / "config.yaml").read_bytes(), pickled:
        assert b"GradientHistograms" in content
        # `overrides` records the command line as it was typed, and is never imported.
        assert content.count(b"ssl_mnist.") == overrides.count("ssl_mnist.")
