"""The flows as Prefect flows: the entry points of prefect.yaml."""

from dataclasses import asdict
from typing import Any

from prefect import flow

from intempo.data_contracts.settings.build import Recipe
from intempo.tasks.storage.locations import location, optional_location
from intempo.flows import captioning, evaluation, musicbench, retraining
from intempo.flows.starter import STARTER_SIZE
from intempo.tasks.runtime.prefect_runner import PrefectRunner


@flow(name="build-musicbench")
def build_musicbench(
    captions: str | None = None,
    audio: str | None = None,
    out: str = "intempo-out/dataset",
    recipe: Recipe | None = None,
    config: str | None = None,
    test_size: int | None = None,
    seed: int | None = None,
    workers: int | None = None,
    dry_run: bool = False,
    starter_size: int = STARTER_SIZE,
    prune: bool = False,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Build a MusicBench-style dataset from audio and captions.

    Args:
        captions: The captions table. With none they are written; with no audio either, the starter corpus is built.
        audio: The folder of audio files.
        out: The dataset's folder.
        recipe: `paper` follows the Mustango paper; `default` improves on it.
        config: A YAML or TOML file of further settings.
        test_size: Sources in the test set.
        seed: Decides every random draw.
        workers: Worker processes; by default one for each core.
        dry_run: Only count what would be built.
        starter_size: Clips in the starter corpus.
    """
    overrides = {"recipe": recipe, "test_size": test_size, "seed": seed}
    with PrefectRunner(workers) as runner:
        summary = musicbench.build_musicbench(
            runner,
            optional_location(captions),
            optional_location(audio),
            optional_location(out),
            optional_location(config),
            overrides,
            dry_run,
            starter_size,
            prune,
            overwrite,
        )
        runner.note(f"{summary.sources} sources, {summary.rejected} rejected, rows {summary.rows}, in {summary.out}")
    return asdict(summary)


@flow(name="train-model")
def train_model(
    dataset: str = "intempo-out/dataset",
    out: str = "intempo-out/model",
    preset: str | None = None,
    config: str | None = None,
    steps: int | None = None,
    init_from: str | None = None,
) -> dict[str, Any]:
    """Train a text-to-music model, or go on from its last checkpoint.

    Args:
        dataset: A folder made by build-musicbench.
        out: The model's folder.
        preset: tiny, small, base, mustango, tango or mustango-tiny.
        config: A YAML or TOML file of further settings.
        steps: By default, the preset's.
        init_from: A model to fine-tune: a folder or a hub id.
    """
    from intempo.flows import training  # PyTorch, which a build has no use for

    overrides = {"preset": preset, "steps": steps, "init_from": init_from}
    with PrefectRunner() as runner:
        summary = training.train_model(runner, location(dataset), location(out), optional_location(config), overrides)
        runner.note(str(summary))
    return asdict(summary)


@flow(name="train-predictors")
def train_predictors(
    dataset: str = "intempo-out/dataset",
    out: str = "intempo-out/model",
    preset: str | None = None,
    config: str | None = None,
    steps: int | None = None,
) -> dict[str, Any]:
    """Train the paper's beat and chord predictors.

    Args:
        dataset: A folder made by build-musicbench.
        out: The folder of the model that is to use them.
        preset: tiny or mustango.
        config: A YAML or TOML file of further settings.
        steps: By default, the preset's.
    """
    from intempo.flows import training

    overrides = {"preset": preset, "steps": steps}
    with PrefectRunner() as runner:
        summaries = training.train_predictors(
            runner, location(dataset), location(out), optional_location(config), overrides
        )
    return {name: asdict(summary) for name, summary in summaries.items()}


@flow(name="evaluate-model")
def evaluate_model(
    model: str | list[str] = "intempo-out/model",
    dataset: str = "intempo-out/dataset",
    generated: str | None = None,
    prompts: str | None = None,
    reference: str | None = None,
    out: str = "intempo-out/evaluation",
    control_only: bool = False,
    settings: dict[str, Any] | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Measure how well music follows its prompts, and how it sounds.

    Args:
        model: A folder or hub id, or several to compare.
        dataset: The dataset whose prompts the models answer.
        generated: A folder of audio from any system, to evaluate in place of a model.
        prompts: For `generated`: a table with `file` and `prompt`.
        reference: For `generated`: the real clips, under the same names.
        out: For the results and the report.
        control_only: Skip FD, FAD, KL and CLAP, and their downloads.
        settings: Any of split, max_clips, seed, device, fd_model, fad_model, kl_model and clap_model.
        overwrite: Also replace files that intempo did not write, or that were edited.
    """
    models = [] if generated else [model] if isinstance(model, str) else model
    paths = (
        optional_location(None if generated else dataset),
        optional_location(generated),
        optional_location(prompts),
        optional_location(reference),
    )
    with PrefectRunner() as runner:
        return evaluation.evaluate(
            runner, models, *paths, location(out), settings or {}, control_only, overwrite
        ).results


@flow(name="caption-music")
def caption_music(
    audio: str, out: str = "intempo-out/captioned", config: str | None = None, overwrite: bool = False
) -> dict[str, Any]:
    """Make a captioned set, like the paper's FMACaps, from music that has no captions.

    Args:
        audio: A folder of music.
        out: For the excerpts and the three tables of prompts.
        config: A YAML or TOML file with any of seed, tagger and llm.
        overwrite: Also replace files that intempo did not write, or that were edited.
    """
    with PrefectRunner() as runner:
        return captioning.make_captioned_set(
            runner, location(audio), location(out), optional_location(config), {}, overwrite
        )


@flow(name="retrain-model")
def retrain_model(config: str = "retrain.yaml") -> dict[str, Any]:
    """Take in new sources, fine-tune, and promote the result only if it is no worse.

    Args:
        config: A YAML or TOML file that names the audio, and any captions, output folder and settings.
    """
    with PrefectRunner() as runner:
        summary = retraining.retrain(runner, optional_location(config), {})
        runner.note(str(summary))
    return asdict(summary)
