"""Batched evaluation of a function with bounded memory."""

from collections.abc import Callable, Sequence

from torch import Tensor


def map_batches(
    function: Callable[[Tensor], Sequence[Tensor]], inputs: Tensor, batch_size: int
) -> list[Tensor]:
    """Apply `function` to batches of `inputs`, and concatenate each of its outputs.

    The outputs are preallocated. Retaining one tensor per batch would fragment the heap.

    Args:
        function: Maps a batch (B, ...) to a sequence of tensors (B, ...).
        inputs: (N, ...).
        batch_size: The maximum B.

    Returns:
        One tensor (N, ...) per output of `function`, on the device of `inputs`.
    """
    outputs: list[Tensor] = []
    for batch_index, batch in enumerate(inputs.split(batch_size)):
        results = function(batch)
        outputs = outputs or [
            inputs.new_empty(len(inputs), *result.shape[1:], dtype=result.dtype)
            for result in results
        ]
        for output, result in zip(outputs, results, strict=True):
            output[batch_index * batch_size :][:batch_size] = result
    return outputs
