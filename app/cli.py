"""The `intempo` command."""

import atexit
import gc
import sys

import click

from intempo.app import api, midi_api, results
from intempo.app.commands import FlowCommand
from intempo.data_contracts.errors import InputError, IntempoError

_MIDI_COMMANDS = [
    FlowCommand("build", midi_api.build, "midi_parameters:MidiBuildParameters", results.summary),
    FlowCommand("cluster", midi_api.cluster, "midi_parameters:ClusterParameters", results.clusters),
    FlowCommand("train", midi_api.train, "midi_parameters:MidiTrainParameters", results.summary),
    FlowCommand("generate", midi_api.generate, "midi_parameters:MidiGenerateParameters", results.midi_piece),
    FlowCommand("evaluate", midi_api.evaluate, "midi_parameters:MidiEvaluateParameters", results.midi_evaluation),
    FlowCommand("demo", midi_api.demo, "midi_parameters:MidiDemoParameters", results.midi_evaluation),
]
_COMMANDS = [
    FlowCommand("build", api.build, "parameters:BuildParameters", results.summary),
    FlowCommand("verify", api.verify, "sharing:VerifyParameters", results.summary),
    FlowCommand("analyze", api.analyze, "parameters:AnalyzeParameters", results.analyses),
    FlowCommand("fetch", api.fetch, "parameters:FetchParameters", results.summary),
    FlowCommand("starter", api.starter, "parameters:StarterParameters", results.corpus),
    FlowCommand("export", api.export, "sharing:ExportParameters", results.exported),
    FlowCommand("import", api.import_musicbench, "sharing:ImportParameters", results.imported),
    FlowCommand("push", api.push, "sharing:PushParameters", results.summary),
    FlowCommand("caption", api.caption, "parameters:CaptionParameters", results.captioned),
    FlowCommand("train", api.train, "parameters:TrainParameters", results.summary),
    FlowCommand("train-predictors", api.train_predictors, "parameters:PredictorParameters", results.predictors),
    FlowCommand("plan", api.plan, "generation_parameters:PlanParameters", results.plan),
    FlowCommand("sketch", api.sketch, "generation_parameters:SketchParameters", results.sketch),
    FlowCommand("generate", api.generate, "generation_parameters:GenerateParameters", results.pieces),
    FlowCommand("evaluate", api.evaluate, "parameters:EvaluateParameters", results.evaluation),
    FlowCommand("retrain", api.retrain, "parameters:RetrainParameters", results.summary),
    FlowCommand("rollback", api.rollback, "parameters:RollbackParameters", results.current_model),
    FlowCommand("demo", api.demo, "parameters:DemoParameters", results.summary),
    FlowCommand("studio", api.studio, "parameters:StudioParameters", None),
    FlowCommand("serve", api.serve, "parameters:ServeParameters", None),
    click.Group("midi", _MIDI_COMMANDS, help="Generate, infill and accompany MIDI from text."),
]
cli = click.Group("intempo", _COMMANDS, help="Music datasets and models that follow tempo, key, metre and chords.")


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # it would list its uncollected objects as leaks
        gc.freeze()


def main() -> None:
    # Imports make many objects that never die, and a short command would search them for garbage again and again.
    gc.set_threshold(20_000)
    atexit.register(_skip_last_collection)
    try:
        sys.exit(cli(standalone_mode=False))
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    except click.Abort:
        sys.exit(130)
    except Exception as error:
        # S3's library has errors of its own, for an unreachable server or no credentials.
        if not isinstance(error, IntempoError | OSError) and not type(error).__module__.startswith("botocore"):
            raise
        print(f"intempo: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
