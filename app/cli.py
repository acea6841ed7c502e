"""The `intempo` command."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from intempo.app import api, dataset_commands, evaluation_commands, midi_commands, model_commands
from intempo.app.options import AsJson, Overwrite, Workers, show
from intempo.data_contracts.errors import InputError, IntempoError

_DEMO_OUT = Path("intempo-out/demo")
cli = Typer(
    help="Music datasets and models that follow tempo, key, metre and chords.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
cli.add_typer(dataset_commands.commands)
cli.add_typer(model_commands.commands)
cli.add_typer(evaluation_commands.commands)
cli.add_typer(midi_commands.commands, name="midi")


@cli.command()
def demo(
    out: Annotated[Path, Option(help="Where everything goes.")] = _DEMO_OUT,
    clips: Annotated[int | None, Option(help="Clips in the starter corpus. Default: 400.")] = None,
    steps: Annotated[int | None, Option(help="Training steps. Default: the tiny preset's.")] = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Compose a starter corpus, build a dataset of it, train a small model, write samples, and evaluate it."""
    summary = api.demo(out, clips=clips, steps=steps, workers=workers, overwrite=overwrite)
    lines = [dataset_commands.describe_build(summary.build), f"Model:   {summary.model}"]
    lines += [f"Curves:  {summary.training_report}", "Samples:", *(f"  {path}" for path in summary.samples)]
    hint = "To hear it all: intempo studio" + (f" --dataset {out}/dataset --model {out}/model" * (out != _DEMO_OUT))
    scores = ", ".join(f"{name} {score:.0f}%" for name, score in summary.control.items() if score is not None)
    show(summary, as_json, "\n".join([*lines, f"On the test set: {scores}", f"Evaluation: {summary.report}", hint]))


@cli.command()
def studio(
    dataset: Annotated[Path | None, Option(help="The dataset to browse. Default: the demo's.")] = None,
    model: Annotated[str | None, Option(help="A folder or hub id. Default: the demo's.")] = None,
    midi_model: Annotated[str | None, Option(help="Default: the MIDI demo's.")] = None,
    evaluation: Annotated[Path | None, Option(help="An evaluation whose systems a listening test compares.")] = None,
    compare: Annotated[list[Path] | None, Option(help="Or a folder of audio. Repeat it for each system.")] = None,
    prompts: Annotated[Path | None, Option(help="For --compare: a table with 'file' and 'prompt'.")] = None,
    listen_to: Annotated[int, Option(min=1, help="How many prompts a listener hears from each system.")] = 10,
    out: Annotated[Path, Option(help="For pieces and ratings.")] = Path(api.STUDIO_OUT),
    port: Annotated[int, Option(help="On 127.0.0.1.")] = 7860,
) -> None:
    """Browse a dataset, make music and MIDI, and run listening tests, in the browser."""
    api.studio(
        dataset,
        model,
        midi_model=midi_model,
        evaluation=evaluation,
        compare=compare or (),
        prompts=prompts,
        listen_to=listen_to,
        out=out,
        port=port,
    )


@cli.command()
def serve(port: Annotated[int, Option(help="On 127.0.0.1.")] = 4200) -> None:
    """Run a Prefect server, a worker and every deployment."""
    api.serve(port)


def main() -> None:
    try:
        cli()
    except Exception as error:
        # S3's library has errors of its own, for an unreachable server or no credentials.
        if not isinstance(error, IntempoError | OSError) and not type(error).__module__.startswith("botocore"):
            raise
        print(f"intempo: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
