"""Reductions over the partitions of a table, as task graphs on Dask's active scheduler."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any

lazy import dask

from decisionplane.utils.arrays import make_even_slices

# A function that loads a partition, and its arguments as Dask delayed values.
type PartitionLoader = tuple[Callable[..., Any], tuple[Any, ...]]

_FAN_IN = 8


def map_reduce[Result](
    map_partition: Callable[..., Result], merge_results: Callable[..., Result], partitions: Sequence[PartitionLoader]
) -> Result:
    """Call ``map_partition(load, *inputs)`` for each partition, and return the merged result.

    `merge_results` takes any number of results, in the order of `partitions`. The merge tree depends only on the
    number of partitions, so the result is the same on every scheduler. Without Dask, the calls run serially.
    """
    has_dask = find_spec("dask") is not None
    delay: Any = partial(dask.delayed, traverse=False) if has_dask else (lambda value: value)
    # As graph nodes, the two functions are serialised once for all tasks.
    mapper = delay(map_partition)
    merger = delay(merge_results)

    def build_tree(leaves: Sequence[PartitionLoader]) -> Any:
        """Return the merged result of `leaves`, from a tree with at most `_FAN_IN` children per node."""
        if len(leaves) == 1:
            load, inputs = leaves[0]
            return delay(_call_function)(mapper, delay(load), *inputs)
        min_branch_size = _FAN_IN if len(leaves) > _FAN_IN else 1
        branch_size = max(-(-len(leaves) // _FAN_IN), min_branch_size)
        branches = [build_tree(leaves[branch]) for branch in make_even_slices(len(leaves), branch_size)]
        return delay(_call_function)(merger, *branches)

    root = build_tree(partitions)
    result: Result = root.compute() if has_dask else root
    return result


def load_partition(partition: PartitionLoader) -> Any:
    """Compute the inputs of `partition`, and return it loaded in this process."""
    load, inputs = partition
    return load(*dask.compute(*inputs)) if inputs else load()


def _call_function(function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)
