"""Running on a mesh with explicit axes, such as `jax.make_mesh` gives."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import jax
from jax.sharding import AxisType, NamedSharding, PartitionSpec

F = TypeVar("F", bound=Callable[..., Any])


def on_any_mesh(method: F) -> F:
    """There each look-up in a table would have to say how its result is split, so the compiler decides.

    The results are then split along their batch axes as the arguments are.
    """

    @functools.wraps(method)
    def call(self: Any, *arguments: Any, **keywords: Any) -> Any:
        arrays = (each for each in jax.tree.leaves((arguments, keywords)) if isinstance(each, jax.Array))
        splits = [jax.typeof(each).sharding for each in arrays]
        splits = [each for each in splits if AxisType.Explicit in each.mesh.axis_types]
        if not splits:
            return method(self, *arguments, **keywords)
        mesh, batch_axes = splits[0].mesh, max((_leading(each.spec) for each in splits), key=len)
        with jax.sharding.use_abstract_mesh(mesh):
            compute = jax.sharding.auto_axes(
                lambda given: method(self, *given[0], **given[1]),
                axes=mesh.explicit_axes,
                out_sharding=NamedSharding(mesh, PartitionSpec(*batch_axes)),
            )
            return compute((arguments, keywords))

    return cast(F, call)


def _leading(spec: PartitionSpec) -> list[Any]:
    """Up to the last axis that is split."""
    axes = list(spec)
    while axes and axes[-1] is None:
        axes.pop()
    return axes
