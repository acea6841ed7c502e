"""The commands that make and read datasets."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option, Typer

from intempo.app import api
from intempo.app.options import AsJson, Config, LlmModel, LlmUrl, Overwrite, Prune, RecipeOption, Seed, Workers, show

if TYPE_CHECKING:
    from intempo.flows.musicbench import BuildSummary

commands = Typer()


@commands.command()
def build(
    captions: Annotated[
        Path | None, Option(help="A table of files and captions. With none, captions are written.")
    ] = None,
    audio: Annotated[Path | None, Option(help="The folder of audio files.")] = None,
    out: Annotated[Path | None, Option(help="The dataset's folder.")] = None,
    recipe: RecipeOption = None,
    config: Config = None,
    test_size: Annotated[int | None, Option(help="Sources in the test set. Default: a tenth, at most 400.")] = None,
    workers: Workers = None,
    seed: Seed = None,
    llm_model: LlmModel = None,
    llm_url: LlmUrl = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Count rows and tokens; write nothing.")] = False,
    prune: Prune = False,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Build a MusicBench-style dataset from audio and captions, or bring one up to date."""
    summary = api.build(
        captions,
        audio,
        out,
        config=config,
        workers=workers,
        dry_run=dry_run,
        prune=prune,
        overwrite=overwrite,
        recipe=recipe and recipe.value,
        test_size=test_size,
        seed=seed,
        llm={"model": llm_model, "base_url": llm_url},
    )
    show(summary, as_json, describe_build(summary))


def describe_build(summary: BuildSummary) -> str:
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in summary.rejected_by_reason.items())
    lines = [
        f"{summary.sources:,} sources ({summary.low_quality_sources:,} low quality, "
        f"{summary.augmented_sources:,} augmented); {summary.rejected:,} rejected"
        + (f": {reasons}" if reasons else ""),
        *(f"  {subset:<11}{rows:>9,}" for subset, rows in summary.rows.items()),
    ]
    lines += summary.notes[:20]
    if estimate := summary.llm_estimate:
        lines.append(
            f"A language model, if asked for, would get about {estimate.requests:,} requests: "
            f"{estimate.input_tokens:,} tokens in and {estimate.output_tokens:,} out."
        )
    lines.append(
        f"Dataset: {summary.out}\nReport:  {summary.out}/report.html" if summary.out else "Nothing was written."
    )
    return "\n".join(lines)


@commands.command()
def verify(
    dataset: Annotated[Path, Argument(help="A folder made by 'intempo build', 'import' or 'midi build'.")],
    variants: Annotated[int | None, Option(help="How many to analyse again. Default: 100.")] = None,
    workers: Workers = None,
    as_json: AsJson = False,
) -> None:
    """Check a dataset against its manifest and the data contract."""
    verdict = api.verify(dataset, variants=variants, workers=workers)
    show(verdict, as_json, str(verdict))
    if not verdict.ok:
        raise Exit(1)


@commands.command()
def analyze(
    files: Annotated[list[Path], Argument(help="Audio files.")],
    recipe: RecipeOption = None,
    workers: Workers = None,
    as_json: AsJson = False,
) -> None:
    """Print the tempo, metre, key, beats and chords of audio files."""
    results = api.analyze(files, recipe.value if recipe else "default", workers=workers)
    for result in results:
        if "error" in result:
            print(f"intempo: {result['error']}", file=sys.stderr)
        else:
            show(result, as_json, f"{result['path']}\n{describe_features(result)}")
    if any("error" in result for result in results):
        raise Exit(1)


def describe_features(features: dict[str, Any]) -> str:
    values = {
        "tempo": features["bpm"] and f"{features['bpm']:.1f} BPM ({len(features['beats'])} beats)",
        "metre": features["meter"] and f"{features['meter']} beats to the bar",
        "key": features["key"],
        "chords": " ".join(chord["label"] for chord in features["chords"]),
    }
    for name, column in (("tempo", "bpm"), ("metre", "meter"), ("key", "key")):
        if sure := (features.get("confidence") or {}).get(column):
            guess = f"{features['estimates'][column]}, at {sure:.0%}"
            values[name] = f"{values[name]}, {sure:.0%} sure" if values[name] else f"unknown (best guess {guess})"
    return "\n".join(f"  {name:<7}{value or 'unknown'}" for name, value in values.items())


@commands.command()
def fetch(
    captions: Annotated[Path, Option(help="MusicCaps' CSV, or a table with its columns.")],
    out: Annotated[Path, Option(help="The folder for the clips.")],
    url: Annotated[str | None, Option(help="An address with {id} in it, to use in place of YouTube.")] = None,
    workers: Annotated[int, Option(help="Downloads at a time.")] = 4,
    timeout: Annotated[float, Option(min=0.1, help="Seconds of silence before a download is given up.")] = 30,
    retry_gone: Annotated[bool, Option("--retry-gone", help="Try the clips that were gone again.")] = False,
    cookies: Annotated[Path | None, Option(help="A cookies.txt, if YouTube asks you to sign in.")] = None,
    as_json: AsJson = False,
) -> None:
    """Download MusicCaps' audio. Run it again to resume."""
    summary = api.fetch(
        captions, out, url=url, workers=workers, timeout=timeout, retry_gone=retry_gone, cookies=cookies
    )
    lines = [
        f"{summary.downloaded:,} downloaded, {summary.already_there:,} already there, {summary.gone:,} gone, "
        f"{len(summary.failed):,} failed" + (" (run again to retry them)" if summary.failed else ""),
        *(f"  {name}: {detail}" for name, detail in list(summary.failed.items())[:5]),
    ]
    show(summary, as_json, "\n".join(lines))
    if summary.failed:
        raise Exit(1)


@commands.command()
def starter(
    out: Annotated[Path, Option(help="The corpus's folder.")],
    size: Annotated[int, Option(help="Clips of 10 s.")] = 96,
    seed: Seed = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Compose and render the synthetic starter corpus, with its true labels."""
    captions, audio = api.starter(out, size, seed=seed or 0, workers=workers, overwrite=overwrite)
    show({"captions": captions, "audio": audio}, as_json, f"Captions: {captions}\nAudio:    {audio}")


@commands.command()
def export(
    dataset: Path,
    out: Annotated[Path, Option(help="A new folder for the JSON lines and WAV files.")],
    workers: Workers = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Write a dataset in MusicBench's own layout."""
    rows = api.export_musicbench(dataset, out, workers=workers, overwrite=overwrite)
    show({"rows": rows, "out": out}, as_json, f"{rows:,} rows in {out}")


@commands.command("import")
def import_(
    folder: Annotated[Path, Argument(help="The folder that holds MusicBench_train.json and its siblings.")],
    out: Annotated[Path, Option(help="The dataset's folder.")],
    audio: Annotated[Path | None, Option(help="Where the audio is, if not under that folder.")] = None,
    sample_rate: Annotated[int | None, Option(help="Default: the dataset's, or for a new one the audio's.")] = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Make a dataset of MusicBench's own JSON lines and audio."""
    manifest = api.import_musicbench(
        folder, out, audio=audio, sample_rate=sample_rate, workers=workers, overwrite=overwrite
    )
    rate = manifest.settings["sample_rate"]
    text = f"{sum(manifest.rows.values()):,} rows at {rate:,} Hz in {out}; {manifest.rejected:,} rejected"
    show(manifest.model_dump(include={"sources", "rejected", "rows"}) | {"sample_rate": rate}, as_json, text)
