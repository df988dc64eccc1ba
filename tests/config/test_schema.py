import pytest

from ssl_mnist.base.errors import UserError
from ssl_mnist.config.composition import ConfigOverrides
from ssl_mnist.config.schema import Config, ScheduleConfig


@pytest.mark.parametrize(
    ("override", "constraint"),
    [
        ("labels=abc", "an integer of at least 1, or all"),
        ("labels=2.5", "an integer of at least 1, or all"),
        ("unlabeled=-1", "an integer of at least 0, or all"),
        ("steps=0", "an integer of at least 1, or auto"),
        ("threads=0", "an integer of at least 1, or auto"),
        ("seed=-1", "greater than or equal to 0"),
        ("data.graph.neighbors=0", "greater than 0"),
        ("data.graph.refinements.0.rounds=-1", "greater than or equal to 0"),
        ("model.reconstruction_loss=huber", "'mse' or 'bce'"),
        ("method.batch.labeled=-8", "greater than or equal to 0"),
        ("schedule.warmup=long", "valid number"),
    ],
)
def test_error_names_key_value_and_constraint(override, constraint):
    with pytest.raises(UserError) as error:
        ConfigOverrides([override]).compose_config()
    message = str(error.value)
    # The refinements are validated at the key that interpolates them.
    setting = override.replace("data.graph.refinements", "method.propagation.refinements")
    assert message.startswith(f"{setting} is invalid: ")
    assert constraint in message and "\n" not in message


@pytest.mark.parametrize(
    ("refinement", "pattern"),
    [
        ("graph_weight:2", r"refinements\.0\.graph_weight=2 is invalid: .* equal to 1"),
        ("round:3", r"refinements\.0\.round=3 is invalid"),
    ],
)
def test_invalid_refinement_is_rejected(refinement, pattern):
    with pytest.raises(UserError, match=pattern):
        ConfigOverrides([f"data.graph.refinements=[{{{refinement}}}]"]).compose_config()


def test_error_names_a_missing_key():
    with pytest.raises(UserError, match=r"schedule\.decay is required"):
        ConfigOverrides(["~schedule.decay"]).compose_config()


def test_config_round_trips_through_plain_values():
    config = ConfigOverrides(["model=vmf", "data=fashion"]).compose_config()
    assert Config.from_dict(config.to_dict()) == config


def test_schedule_is_trapezoidal():
    schedule = ScheduleConfig(warmup=0.2, decay=0.4, decoder_lr_multiplier=1)
    factors = [schedule.compute_factor(step, 10) for step in range(12)]
    assert factors == pytest.approx([0.5, 1, 1, 1, 1, 1, 1, 0.75, 0.5, 0.25, 0, 0])
