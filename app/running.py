"""Where a command's work runs."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from intempo.tasks.runtime.runner import Runner


def runner_for(workers: int | None = None) -> Runner:
    from intempo.tasks.runtime.ray_runner import RayRunner
    from intempo.tasks.runtime.runner import LocalRunner, ray_address

    return RayRunner(address, workers) if (address := ray_address()) else LocalRunner(workers)
