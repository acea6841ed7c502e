"""What a prompt asks for, without making it."""

from pathlib import Path

from intempo.data_contracts.plan import DEFAULT_SECONDS, Plan
from intempo.model.planning.options import Options
from intempo.model.planning.planner import make_plan


def plan_music(
    prompt: str, model: str | None, duration: float | None, options: Options, controls_from: Path | None
) -> Plan:
    """Models and extractors are slow to import, so that happens only when the request has use for them."""
    predictors = reference = None
    if model:
        from intempo.model.layout import find_model
        from intempo.model.predictors.stored import StoredPredictors
        from intempo.tasks.storage.mirrors import local_model

        predictors = StoredPredictors(find_model(local_model(model)))
    if controls_from:
        from intempo.tasks.analysis.references import reference_features

        reference = reference_features(controls_from)
    return make_plan(
        prompt, DEFAULT_SECONDS if duration is None else duration, options, reference, predictors=predictors
    )
