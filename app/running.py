"""Run a flow in this process, with no Prefect server. Its module is imported only now, so commands start quickly."""

from pkgutil import resolve_name
from typing import Any


def run_flow(name: str, **values: Any) -> Any:
    """Check the values against the parameters of the flow with this name under intempo.flows, and run it."""
    from intempo.tasks.runtime.ray_runner import RayRunner, ray_address
    from intempo.tasks.runtime.runner import Runner
    from intempo.tasks.storage.config_files import load_settings

    flow = resolve_name(f"intempo.flows.{name}")
    parameters = load_settings(flow.__annotations__["parameters"], values)
    with (RayRunner if ray_address() else Runner)(parameters.workers) as runner:
        return flow(runner, parameters)
