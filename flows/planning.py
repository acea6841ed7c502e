"""What a prompt asks for, without making it."""

from intempo.data_contracts.plan import Plan
from intempo.data_contracts.settings.generation_parameters import PlanParameters
from intempo.flows.prompting import whole_prompt
from intempo.model.planning.options import Options
from intempo.model.planning.planner import make_plan
from intempo.tasks.storage.locations import optional_location


def plan_music(parameters: PlanParameters) -> Plan:
    """Return the plan for a prompt. Models and extractors are slow to import, so only a plan that uses them does."""
    prompt, options = (
        whole_prompt(parameters),
        Options.parse(**parameters.controls, bars=parameters.bars, loop=parameters.loop),
    )
    predictors = reference = None
    if model := parameters.model:
        from intempo.model.layout import find_model
        from intempo.model.predictors.stored import StoredPredictors
        from intempo.tasks.storage.mirrors import local_model

        predictors = StoredPredictors(find_model(local_model(model), only_predictors=True))
    if controls_from := optional_location(parameters.controls_from):
        from intempo.tasks.analysis.references import reference_features

        reference = reference_features(controls_from)
    return make_plan(prompt, parameters.duration, options, reference, predictors=predictors)
