"""The commands that train and use a model."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from intempo.app import api
from intempo.app.dataset_commands import describe_features
from intempo.app.options import AsJson, Config, Device, Overwrite, Seed, show

commands = Typer()

Prompt = Annotated[str, Argument(help="What the music should be. Any tempo, key, metre and chords in it are obeyed.")]
Bpm = Annotated[float | None, Option(help="Overrides the prompt, as do --key, --meter and --chords.")]
KeyName = Annotated[str | None, Option("--key", help="Such as 'A minor' or F#.")]
Meter = Annotated[str | None, Option(help="Beats in a bar, or a time signature.")]
Chords = Annotated[str | None, Option(help="Such as 'Am F C G', or with bar lines, 'Am F | C'.")]
Duration = Annotated[float | None, Option(help="Seconds, up to 180. Default: 10.")]
ControlsFrom = Annotated[Path | None, Option(help="A MIDI or audio file that supplies what the prompt leaves open.")]
Dataset = Annotated[Path, Argument(help="A folder made by 'intempo build'.")]
Steps = Annotated[int | None, Option(help="Default: the preset's.")]
Processes = Annotated[int | None, Option(help="Default: one for each GPU.")]


@commands.command()
def train(
    dataset: Dataset,
    out: Annotated[Path, Option(help="The model's folder. Run again to resume.")],
    preset: Annotated[str | None, Option(help="tiny (default), small, base, mustango, tango or mustango-tiny.")] = None,
    config: Config = None,
    steps: Steps = None,
    init_from: Annotated[str | None, Option(help="A model to fine-tune: a folder or a hub id.")] = None,
    lora_rank: Annotated[int | None, Option(help="Fine-tune only adapters of this rank.")] = None,
    seed: Seed = None,
    device: Device = None,
    processes: Processes = None,
    as_json: AsJson = False,
) -> None:
    """Train a text-to-music model on a dataset."""
    settings = {"preset": preset, "steps": steps, "init_from": init_from, "lora_rank": lora_rank, "seed": seed}
    summary = api.train(dataset, out, config=config, device=device, processes=processes, **settings)
    show(summary, as_json, str(summary))


@commands.command()
def train_predictors(
    dataset: Dataset,
    out: Annotated[Path, Option(help="The folder of the model that is to use them.")],
    preset: Annotated[str | None, Option(help="tiny (default) or mustango.")] = None,
    config: Config = None,
    steps: Steps = None,
    device: Device = None,
    processes: Processes = None,
    as_json: AsJson = False,
) -> None:
    """Train the paper's beat and chord predictors, which fill in what a prompt leaves open."""
    summaries = api.train_predictors(
        dataset, out, config=config, preset=preset, steps=steps, device=device, processes=processes
    )
    text = "\n".join(f"{name}: {summary}" for name, summary in summaries.items())
    show({name: vars(summary) for name, summary in summaries.items()}, as_json, text)


@commands.command()
def plan(
    prompt: Prompt,
    model: Annotated[str | None, Option(help="A model whose predictors fill in what is left open.")] = None,
    bpm: Bpm = None,
    key: KeyName = None,
    meter: Meter = None,
    chords: Chords = None,
    duration: Duration = None,
    controls_from: ControlsFrom = None,
    as_json: AsJson = False,
) -> None:
    """Show the tempo, metre, key and chords that a prompt leads to."""
    record = api.plan(
        prompt, model, bpm=bpm, key=key, meter=meter, chords=chords, duration=duration, controls_from=controls_from
    ).to_record()
    stated = ", ".join(name.replace("_", " ") for name, value in record["stated"].items() if value)
    show(
        record,
        as_json,
        f"{record['text']}\n{describe_features(record)}\nThe prompt states: {stated or 'none of these'}",
    )


@commands.command()
def generate(
    prompt: Prompt,
    model: Annotated[str, Option(help="A model's folder, or a hub id such as declare-lab/mustango.")],
    out: Annotated[Path, Option(help="A .wav, .flac, .ogg or .mp3 file. Its controls and seed go beside it.")],
    bpm: Bpm = None,
    key: KeyName = None,
    meter: Meter = None,
    chords: Chords = None,
    duration: Duration = None,
    seed: Annotated[int | None, Option(help="Default: a new one each time.")] = None,
    count: Annotated[int, Option(help="Pieces to make, numbered from 1, with seeds that count up.")] = 1,
    negative_prompt: Annotated[str, Option(help="What the music should not be.")] = "",
    controls_from: ControlsFrom = None,
    audio: Annotated[Path | None, Option(help="Audio to continue to --duration, or to --repaint.")] = None,
    repaint: Annotated[tuple[float, float] | None, Option(help="The start and end, in seconds, to make anew.")] = None,
    sampler: Annotated[str | None, Option(help="For MuNet: dpm++, or the paper's slower ddpm.")] = None,
    steps: Annotated[int | None, Option(help="Denoising steps.")] = None,
    guidance: Annotated[float | None, Option(help="How hard to follow the prompt.")] = None,
    device: Device = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Make music from a prompt."""
    records = api.generate(
        prompt,
        model,
        out,
        bpm=bpm,
        key=key,
        meter=meter,
        chords=chords,
        device=device or "auto",
        duration=duration,
        seed=seed,
        count=count,
        negative_prompt=negative_prompt,
        controls_from=controls_from,
        audio=audio,
        repaint=repaint,
        sampler=sampler,
        steps=steps,
        guidance=guidance,
        overwrite=overwrite,
    )
    for record in records:
        show(record, as_json, f"{record['path']} (seed {record['seed']})\n{describe_features(record)}")
