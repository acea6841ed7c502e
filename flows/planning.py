"""What a prompt asks for, without making it."""

from intempo.data_contracts.plan import DEFAULT_SECONDS, Plan
from intempo.data_contracts.settings.generation_parameters import PlanParameters
from intempo.model.planning.options import Options
from intempo.model.planning.planner import make_plan
from intempo.tasks.storage.locations import optional_location


def plan_music(parameters: PlanParameters) -> Plan:
    """Return the plan for a prompt. Models and extractors are slow to import, so only a plan that uses them does."""
    model, duration = parameters.model, DEFAULT_SECONDS if parameters.duration is None else parameters.duration
    predictors = reference = None
    if model:
        from intempo.model.layout import find_model
        from intempo.model.predictors.stored import StoredPredictors
        from intempo.tasks.storage.mirrors import local_model

        predictors = StoredPredictors(find_model(local_model(model), only_predictors=True))
    if controls_from := optional_location(parameters.controls_from):
        from intempo.tasks.analysis.references import reference_features

        reference = reference_features(controls_from)
    return make_plan(
        parameters.prompt, duration, Options.parse(**parameters.controls), reference, predictors=predictors
    )
