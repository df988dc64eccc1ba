import pytest
from hypothesis import given
from hypothesis import strategies as st

from ssl_mnist.config.composition import ConfigOverrides


@given(st.text("aé (),='\\[]{}#:*2_", min_size=1).map(lambda name: f"/x/{name}"))
def test_path_round_trips_through_the_override_grammar(path):
    assert ConfigOverrides.from_arguments([f"data.path={path}"]).compose_config().data.path == path


@pytest.mark.parametrize("preset", ["fast", "best"])
def test_supervised_baseline_of_a_preset_has_the_same_batch_size(preset):
    method, baseline = (
        ConfigOverrides([f"experiment={preset}", f"method={name}"]).compose_config().method
        for name in ("self_training", "supervised")
    )
    assert baseline.batch == {"labeled": sum(method.batch.values()), "unlabeled": 0}
    assert list(baseline.terms) == ["classification"]
