"""The split stage: MusicBench's test, validation and training sources, and the subsets that each gives rows to."""

from collections import Counter
from dataclasses import dataclass

from intempo.data_contracts.manifest import SUBSET_FILES
from intempo.data_contracts.recordings import Edition
from intempo.data_contracts.settings.build import BuildSettings
from intempo.data_contracts.sources import Source, Split
from intempo.tasks.recordings.audio_fingerprint import matching_pairs
from intempo.tasks.recordings.splitter import Assignment, Quota, assign_splits

PAPER_TEST_SIZE = 400
LARGEST_VALIDATION_SIZE = 200
SPLIT_SUBSETS: dict[Split, tuple[str, ...]] = {
    "train": ("train_a", "train_b", "train_c"),
    "validation": ("validation",),
    "test": ("test_a", "test_b"),
}


@dataclass(frozen=True, slots=True)
class Member:
    source: Source
    split: Split
    augmented: bool


def split_sources(
    sources: list[Source], earlier: list[Edition], settings: BuildSettings, may_move: bool = False
) -> Assignment:
    """Hold out a tenth of the sources for testing, once, and a twentieth for validation, as the dataset grows."""
    twentieth = (len(sources) + 10) // 20
    test, validation = min(PAPER_TEST_SIZE, 2 * twentieth), min(LARGEST_VALIDATION_SIZE, twentieth)
    quotas: dict[Split, Quota] = {
        "test": _quota(settings.test_size, test, grows=False),
        "validation": _quota(settings.validation_size, 0 if settings.recipe == "paper" else validation, grows=True),
    }
    return assign_splits(sources, earlier, matching_pairs, quotas, settings.seed, may_move)


def _quota(asked: int | None, default: int, grows: bool) -> Quota:
    return Quota(default if asked is None else asked, asked is not None, grows)


def members_of(assignment: Assignment, settings: BuildSettings) -> list[Member]:
    """Return each source with its split. Training sources that are not low quality are augmented."""
    return [
        Member(source, split, settings.augment and split == "train" and not source.low_quality)
        for source in assignment.sources
        if (split := assignment.splits[source.id])
    ]


def expected_clips(source: Source, settings: BuildSettings) -> int:
    """Return about how many clips a source gives. One that has not been decoded counts as one."""
    if not source.sound:
        return 1
    return max(1, 1 + int((source.sound.audible_seconds - settings.min_seconds) // settings.clip_seconds))


def row_counts(members: list[Member], settings: BuildSettings) -> dict[str, int]:
    """Return about how many rows each subset will have."""
    rows = dict.fromkeys(SUBSET_FILES, 0)
    clips: Counter[tuple[Split, bool]] = Counter()
    for member in members:
        clips[member.split, member.augmented] += expected_clips(member.source, settings)
    for (split, augmented), count in clips.items():
        for subset in SPLIT_SUBSETS[split]:
            rows[subset] += count
        rows["augmented"] += count * settings.variants * augmented
    return rows
