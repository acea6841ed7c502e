"""Compose and render the starter corpus, or the part of it that a folder lacks."""

from functools import partial
from pathlib import Path

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.settings.parameters import StarterParameters
from intempo.tasks.runtime.runner import Job, Runner, batches
from intempo.tasks.storage.locations import location
from intempo.tasks.storage.outputs import FolderOutputs, Written

_CLIPS_IN_A_BATCH = 24


def compose_starter(runner: Runner, parameters: StarterParameters) -> tuple[Path, Path]:
    return make_starter(
        runner, location(parameters.out), parameters.size, parameters.seed, "audio", parameters.overwrite
    )


def make_starter(
    runner: Runner, folder: Path, size: int, seed: int, kind: str = "audio", overwrite: bool = False
) -> tuple[Path, Path]:
    """Return the corpus's captions table, and its folder of `kind`: audio or midi.

    Only what has to change is written, so a rerun keeps an edited table or clip.
    """
    from intempo.tasks.starter import corpus  # slow to import

    if size < 1:
        raise InputError(f"the starter corpus needs at least 1 clip, not {size}")
    outputs, written = FolderOutputs(folder, overwrite), Written()
    is_same_music = corpus.holds_corpus(outputs, seed, kind)
    outputs.check([corpus.LABELS_NAME])
    is_reusable = is_same_music and (folder / corpus.LABELS_NAME).exists() and not overwrite
    earlier = {clip["number"]: clip for clip in corpus.read_labels(folder)} if is_reusable else {}
    files = {number: corpus.clip_files(number, kind) for number in range(size)}
    missing = [number for number in files if number not in earlier or not (folder / files[number][-1]).exists()]
    clip_names = [name for number in missing for name in files[number]]
    table_names = [name for name in corpus.TABLES if earlier.keys() != files.keys() or not (folder / name).exists()]
    outputs.check(table_names + clip_names)

    if not is_same_music:  # so that an interrupted run leaves no mixture of two seeds
        written.add(outputs.discard([corpus.LABELS_NAME, *clip_names]))
        corpus.mark_corpus(folder, seed, kind)
    jobs = (
        Job(
            "compose",
            f"clips {numbers[0]} to {numbers[-1]}",
            partial(corpus.write_clips, outputs, seed, kind, numbers),
            len(numbers),
        )
        for numbers in batches(missing, lambda _: 1, runner.workers, _CLIPS_IN_A_BATCH, least=3)
    )
    clips = {number: clip for number, clip in earlier.items() if number in files}
    for composed, batch in runner.map("compose", jobs, len(missing), "clip"):
        clips |= {clip["number"]: clip for clip in composed}
        written.add(outputs.remember(batch))
    if table_names:
        tables = runner.run("write tables", folder.name, corpus.tables, list(clips.values()))
        written.add(outputs.write({name: tables[name] for name in table_names}))
    written.report(runner.note)
    if outputs.edited([corpus.CAPTIONS_NAME]):
        runner.note(f"Kept your edited {folder / corpus.CAPTIONS_NAME}; --overwrite writes a new one.")
    return folder / corpus.CAPTIONS_NAME, folder / kind
