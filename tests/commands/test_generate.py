import numpy as np
from PIL import Image


def test_generate_decodes_samples_of_the_prior(
    train, trained_run, small_dataset, run_command, capture_error, tmp_path
):
    run = train(*small_dataset, "model=vmf", "model.bottleneck=3", "steps=9")
    output = tmp_path / "a.png"
    assert {"prior_grid", "sphere"} <= set(run.events.Tags()["images"])
    run_command("generate", run.directory, "--output", output)
    grid = np.array(Image.open(output))
    assert np.array_equal(grid, Image.open(run.directory / "figures/prior_grid.png"))
    run_command("generate", run.directory, "--output", output, "--interpolate")
    assert grid.shape == (15 * 58, 15 * 58) and not np.array_equal(grid, Image.open(output))
    assert "no prior" in capture_error("generate", trained_run.directory, "--output", output)
