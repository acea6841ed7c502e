"""The commands under `intempo midi`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from intempo.app import midi_api
from intempo.app.model_commands import Bpm, Chords, KeyName, Meter, Processes, Steps
from intempo.app.options import AsJson, Config, Device, Overwrite, Prune, RecipeName, Seed, Workers, show

commands = Typer(help="Generate, infill and accompany MIDI from text.", no_args_is_help=True, rich_markup_mode=None)

Dataset = Annotated[Path, Argument(help="A folder made by 'intempo midi build'.")]
Model = Annotated[str, Option(help="A model's folder, or a hub id such as stanford-crfm/music-small-800k.")]
Embedding = Annotated[str | None, Option(help="tfidf, word2vec or a hub model. Default: MiniLM.")]
Clusters = Annotated[int | None, Option(help="Default: the best of a search.")]


@commands.command()
def build(
    midi: Annotated[Path, Argument(help="A folder of MIDI files.")],
    out: Annotated[Path, Option(help="The dataset's folder.")],
    texts: Annotated[Path | None, Option(help="A table of files, with a 'text' or an 'mbid' for each.")] = None,
    wikipedia: Annotated[
        str | None, Option(metavar="CONTACT", help="Look the ids up online, giving the services this email or URL.")
    ] = None,
    recipe: Annotated[
        RecipeName | None, Option(case_sensitive=False, help="'paper' keeps each piece's own tempo and key.")
    ] = None,
    config: Config = None,
    seed: Seed = None,
    prune: Prune = False,
    overwrite: Overwrite = False,
    workers: Workers = None,
    as_json: AsJson = False,
) -> None:
    """Build a dataset of anticipatory token windows, or bring one up to date."""
    settings = {"recipe": recipe and recipe.value, "seed": seed, "wikipedia": {"contact": wikipedia}}
    summary = midi_api.build(
        midi, out, texts=texts, config=config, workers=workers, prune=prune, overwrite=overwrite, **settings
    )
    show(summary, as_json, str(summary))


@commands.command()
def cluster(
    dataset: Dataset, embedding: Embedding = None, clusters: Clusters = None, seed: Seed = None, as_json: AsJson = False
) -> None:
    """Show the search for the number of text clusters."""
    search = midi_api.cluster(dataset, embedding=embedding, clusters=clusters, seed=seed)
    row = "{k:>4}{silhouette:>12.3f}{mean_size:>11.1f}{size_deviation:>8.1f}{largest_share:>9.0%}"
    lines = ["   k  silhouette  mean size      SD  largest", *(row.format(**trial) for trial in search["trials"])]
    show(
        search, as_json, "\n".join([*lines, f"Training would put {search['texts']:,} texts in {search['k']} clusters."])
    )


@commands.command()
def train(
    dataset: Dataset,
    out: Annotated[Path, Option(help="The model's folder. Run again to resume.")],
    preset: Annotated[str | None, Option(help="tiny (default), or small: the paper's GPT-2.")] = None,
    init_from: Annotated[str | None, Option(help="A model to fine-tune: a folder or a hub id.")] = None,
    conditioning: Annotated[str | None, Option(help="cluster (default), prefix or none.")] = None,
    embedding: Embedding = None,
    clusters: Clusters = None,
    config: Config = None,
    steps: Steps = None,
    seed: Seed = None,
    device: Device = None,
    processes: Processes = None,
    as_json: AsJson = False,
) -> None:
    """Train an anticipatory transformer on a dataset."""
    text = {"conditioning": conditioning, "embedding": embedding, "clusters": clusters}
    loop = {"preset": preset, "steps": steps, "seed": seed, "device": device, "processes": processes}
    summary = midi_api.train(dataset, out, config=config, init_from=init_from, **text, **loop)
    show(summary, as_json, str(summary))


@commands.command()
def generate(
    prompt: Annotated[str, Argument(help="What to write. Its instruments, key, tempo and chords are obeyed.")],
    model: Model,
    out: Annotated[Path, Option(help="A .mid file. Its seed goes beside it.")],
    midi: Annotated[Path | None, Option(help="A file to continue, or to --infill or --accompany.")] = None,
    infill: Annotated[tuple[float, float] | None, Option(help="The start and end, in seconds, to write anew.")] = None,
    accompany: Annotated[bool, Option("--accompany", help="Add instruments; with --infill, only there.")] = False,
    instruments: Annotated[str | None, Option(help="Such as 'piano, cello'. Overrides the prompt.")] = None,
    bpm: Bpm = None,
    key: KeyName = None,
    meter: Meter = None,
    chords: Chords = None,
    duration: Annotated[float | None, Option(help="The result's length in seconds. Default: 30 more.")] = None,
    render: Annotated[Path | None, Option(help="Also write it as a .wav, .flac, .ogg or .mp3 file.")] = None,
    seed: Annotated[int | None, Option(help="Default: a new one each time.")] = None,
    top_p: Annotated[float | None, Option(help="For nucleus sampling. Default: 0.95.")] = None,
    device: Device = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Write a piece, or continue, infill or accompany one."""
    record = midi_api.generate(
        prompt,
        model,
        out,
        midi=midi,
        infill=infill,
        accompany=accompany,
        instruments=instruments,
        bpm=bpm,
        key=key,
        meter=meter,
        chords=chords,
        duration=duration,
        render=render,
        seed=seed,
        top_p=top_p,
        device=device or "auto",
        overwrite=overwrite,
    )
    added = f"{record['notes_added']:,} notes for {', '.join(record['instruments']) or 'no instrument'}"
    removed = f", in place of {record['notes_removed']:,}" if record["notes_removed"] else ""
    start, end = record["range"]
    show(record, as_json, f"{record['path']} (seed {record['seed']})\n  {added} from {start:g} to {end:g} s{removed}")


@commands.command()
def evaluate(
    model: Model,
    dataset: Annotated[Path, Option(help="The dataset whose test pieces are used.")],
    out: Annotated[Path, Option(help="For the results and the report.")] = Path(midi_api.EVALUATION_OUT),
    prompts: Annotated[int | None, Option(help="How many of their texts to answer. Default: 100.")] = None,
    seed: Seed = None,
    device: Device = None,
    overwrite: Overwrite = False,
    workers: Workers = None,
    as_json: AsJson = False,
) -> None:
    """Measure perplexity with and without text, and how well new pieces follow their prompts."""
    results = midi_api.evaluate(
        model,
        dataset,
        out=out,
        prompts=prompts,
        seed=seed or 0,
        device=device or "auto",
        workers=workers,
        overwrite=overwrite,
    )
    show(results, as_json, f"{results['summary']}\nReport: {results['report']}")


@commands.command()
def demo(
    out: Annotated[Path, Option(help="Where everything goes.")] = Path(midi_api.DEMO_OUT),
    pieces: Annotated[int | None, Option(help="Pieces in the starter corpus. Default: 1200.")] = None,
    steps: Steps = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Compose a starter corpus, build a dataset of it, train a small model, write samples, and evaluate it."""
    results = midi_api.demo(out, pieces=pieces, steps=steps, workers=workers, overwrite=overwrite)
    lines = [results["summary"], f"Model:  {results['model']}", "Samples, each with an .ogg beside it:"]
    show(
        results,
        as_json,
        "\n".join([*lines, *(f"  {path}" for path in results["samples"]), f"Report: {results['report']}"]),
    )
