"""Moving a run from phase to phase: the terms' hooks, the sampler's groups and the snapshots."""

import copy

import torch
from torch import Tensor, nn

from ssl_mnist.base.seeding import draw_sample
from ssl_mnist.data.datamodule import SemiSupervisedDataModule
from ssl_mnist.methods.method import Method, Phase
from ssl_mnist.methods.teacher import Teacher

REFERENCE_SIZE = 1024  # clean images on which the teacher computes its batch-norm statistics
REFRESH_INTERVAL = 50  # steps between calls of `Term.refresh`


class PhaseScheduler(nn.Module):
    """Tracks the current phase. With `score_phases`, it keeps the teacher of each finished one."""

    phases: list[Phase]  # set when the length of the run is known
    phase: Phase
    index: Tensor  # of the last phase that the terms have started

    def __init__(self, method: Method, teacher: Teacher) -> None:
        super().__init__()
        self.register_buffer("index", torch.tensor(0))
        count = len(method.phases) - 1 if method.config.score_phases else 0
        self.snapshots = nn.ModuleList(copy.deepcopy(teacher.network) for _ in range(count))

    def is_due(self, step: int) -> bool:
        """Return whether `update` must be called before `step`."""
        return step == self.phase.steps.stop or step % REFRESH_INTERVAL == 0

    def update(
        self, step: int, method: Method, teacher: Teacher, datamodule: SemiSupervisedDataModule
    ) -> None:
        """Start or refresh the phase that contains `step`, and configure its sampling."""
        data, terms = datamodule.data, method.terms.values()

        def set_reference(phase: Phase) -> None:
            # A phase without unlabeled samples must not learn even their statistics.
            indices = data.indices if phase.batch_sizes[1] else data.labeled_indices
            teacher.set_reference(data.inputs[draw_sample(indices, REFERENCE_SIZE)])

        index = sum(step >= phase.steps.stop for phase in self.phases[:-1])
        self.phase, is_new = self.phases[index], step == 0 or index != self.index
        if is_new and step and self.snapshots:
            set_reference(self.phases[index - 1])
            self.snapshots[index - 1].load_state_dict(teacher.get_eval_network().state_dict())
        set_reference(self.phase)
        self.index.fill_(index)
        for term in terms:
            if is_new:
                term.on_phase_start(self.phase.name, data, teacher)
            elif step % REFRESH_INTERVAL == 0 and step > self.phase.steps.start:
                term.refresh()
        groups = [group for term in terms for group in term.shares(data)]
        datamodule.configure_sampling(self.phase.batch_sizes, groups, self.phase.augmentation)
