"""A method: named loss terms, and the phases of a run that weight them."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from torch import nn

from ssl_mnist.base.errors import UserError
from ssl_mnist.config.instantiation import instantiate_node
from ssl_mnist.config.schema import MethodConfig, PhaseConfig, Ramp
from ssl_mnist.data.augmentations import Augmentation

if TYPE_CHECKING:
    from ssl_mnist.methods.term import Term


class Phase(NamedTuple):
    name: str
    steps: range
    batch_sizes: tuple[int, int]  # labeled, unlabeled
    augmentation: Augmentation
    ramps: dict[str, tuple[Ramp, range]]  # each active term's weight, and the steps that it spans

    def get_weights(self, step: int) -> dict[str, float]:
        """Return the weight of each active term at `step`."""
        weights = {}
        for name, (ramp, span) in self.ramps.items():
            progress = (step - span.start) / max(len(span) - 1, 1)
            fraction = (progress - ramp.begins) / max(ramp.ends - ramp.begins, 1e-9)
            weights[name] = ramp.start + (ramp.end - ramp.start) * min(max(fraction, 0), 1)
        return weights


class Method(nn.Module):
    """The terms of `config`. Those that need a decoder are dropped unless `has_decoder`."""

    def __init__(self, config: MethodConfig, has_decoder: bool) -> None:
        super().__init__()
        self.config = config
        self.terms: dict[str, Term] = {
            name: term
            for name, term in instantiate_node("method", config.terms).items()
            if term is not None and (has_decoder or not term.needs_decoder)
        }
        self.term_modules = nn.ModuleDict(self.terms)  # registers their parameters and buffers
        phases = [(name, phase) for name, phase in config.phases.items() if phase]
        self.phases = dict(sorted(phases, key=lambda item: item[1].until))
        if not self.terms:
            raise UserError(f"method={config.name} requires a model with a decoder, such as conv.")
        if (end := max(phase.until for phase in self.phases.values())) != 1:
            raise UserError(f"The last of method.phases has until={end}. Expected 1.")

    @property
    def max_batch_sizes(self) -> tuple[int, int]:
        labeled, unlabeled = zip(*map(self._get_batch_sizes, self.phases.values()), strict=True)
        return max(labeled), max(unlabeled)

    def schedule_phases(self, total_steps: int) -> list[Phase]:
        """Assign each phase its steps. A phase that is too short to get one is omitted."""
        phases, steps = [], range(0)
        for name, phase in self.phases.items():
            steps = range(steps.stop, round(phase.until * total_steps))
            ramps = _to_ramps(self.config.weights, range(total_steps))
            ramps |= _to_ramps(phase.weights, steps)
            ramps = {key: ramps[key] for key in self.terms if ramps[key][0] != Ramp(start=0, end=0)}
            augmentation = Augmentation(instantiate_node("method", phase.augment))
            phases.append(Phase(name, steps, self._get_batch_sizes(phase), augmentation, ramps))
        return [phase for phase in phases if phase.steps]

    def _get_batch_sizes(self, phase: PhaseConfig) -> tuple[int, int]:
        sizes = self.config.batch | phase.batch
        return sizes["labeled"], sizes["unlabeled"]


def _to_ramps(weights: Mapping[str, float | Ramp], span: range) -> dict[str, tuple[Ramp, range]]:
    return {
        name: (weight if isinstance(weight, Ramp) else Ramp(start=weight, end=weight), span)
        for name, weight in weights.items()
    }
