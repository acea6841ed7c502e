"""The commands that evaluate, caption and retrain."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from intempo.app import api
from intempo.app.options import AsJson, Config, Device, LlmModel, LlmUrl, Overwrite, Seed, Workers, show

commands = Typer()

_CHOICES = "panns, vggish, a hub id or folder, or none."


@commands.command()
def evaluate(
    model: Annotated[list[str] | None, Option(help="A folder or hub id. Repeat it to compare models.")] = None,
    dataset: Annotated[Path | None, Option(help="The dataset whose prompts the models answer.")] = None,
    generated: Annotated[Path | None, Option(help="A folder of audio from any system.")] = None,
    prompts: Annotated[Path | None, Option(help="For --generated: a table with 'file' and 'prompt'.")] = None,
    reference: Annotated[Path | None, Option(help="For --generated: the real clips, under the same names.")] = None,
    out: Annotated[Path, Option(help="For the results, and the audio that a rerun reuses.")] = Path(api.EVALUATION_OUT),
    split: Annotated[str | None, Option(help="test_b (default), test_a or validation.")] = None,
    max_clips: Annotated[int | None, Option(help="Default: all.")] = None,
    fd_model: Annotated[str | None, Option(help=f"{_CHOICES} Default: panns.")] = None,
    fad_model: Annotated[str | None, Option(help=f"{_CHOICES} Default: vggish.")] = None,
    kl_model: Annotated[str | None, Option(help="panns (default), an audio classifier, or none.")] = None,
    clap_model: Annotated[str | None, Option(help="A CLAP model, or none.")] = None,
    control_only: Annotated[bool, Option("--control-only", help="Skip those four, and their downloads.")] = False,
    seed: Seed = None,
    device: Device = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Measure how well music follows its prompts, and how it sounds."""
    evaluation = api.evaluate(
        model or (),
        dataset,
        generated=generated,
        prompts=prompts,
        reference=reference,
        out=out,
        control_only=control_only,
        workers=workers,
        split=split,
        max_clips=max_clips,
        fd_model=fd_model,
        fad_model=fad_model,
        kl_model=kl_model,
        clap_model=clap_model,
        seed=seed,
        device=device,
        overwrite=overwrite,
    )
    show(evaluation.results, as_json, f"{evaluation.markdown}\nReport: {evaluation.results['report']}")


@commands.command()
def caption(
    audio: Annotated[Path, Argument(help="A folder of music.")],
    out: Annotated[Path, Option(help="For the excerpts and the three tables of prompts.")],
    tagger: Annotated[str | None, Option(help="An audio classifier whose tags go into the captions.")] = None,
    llm_model: LlmModel = None,
    llm_url: LlmUrl = None,
    config: Config = None,
    seed: Seed = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Make a captioned set, like the paper's FMACaps, from music that has no captions."""
    llm = {"model": llm_model, "base_url": llm_url}
    summary = api.caption(
        audio, out, config=config, workers=workers, tagger=tagger, seed=seed, llm=llm, overwrite=overwrite
    )
    show(summary, as_json, f"{summary['clips']:,} clips in {summary['out']}; {summary['rejected']:,} files rejected")


@commands.command()
def retrain(
    audio: Annotated[str | None, Option(help="The folder of audio files.")] = None,
    captions: Annotated[str | None, Option(help="Its captions table. With none, captions are written.")] = None,
    out: Annotated[str | None, Option(help="For the dataset and the models. Default: intempo-out/retraining.")] = None,
    config: Config = None,
    workers: Workers = None,
    as_json: AsJson = False,
) -> None:
    """Take in new sources, fine-tune, and promote the result if it is no worse."""
    summary = api.retrain(config=config, workers=workers, audio=audio, captions=captions, out=out)
    show(summary, as_json, str(summary))


@commands.command()
def rollback(
    folder: Annotated[Path, Argument(help="Retraining's folder.")] = Path("intempo-out/retraining"),
    to: Annotated[str | None, Option(help="A model's name or number. Default: the one before the current.")] = None,
    as_json: AsJson = False,
) -> None:
    """Make an earlier model of a retraining folder the current one."""
    name = api.rollback(folder, to)
    show({"current": name}, as_json, f"The current model is {name}.")
