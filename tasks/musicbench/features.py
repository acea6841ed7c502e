"""The features stage: the beats, tempo, metre, key and chords of each clip, from its source's own audio."""

from collections.abc import Iterator

from intempo.data_contracts.errors import IntempoError, UnusableAudioError
from intempo.data_contracts.features import Analysis
from intempo.data_contracts.samples import Audio
from intempo.data_contracts.settings.build import BuildSettings
from intempo.tasks.analysis.extract import analyse, true_rhythm
from intempo.tasks.inputs.probe import samples_digest, source_windows
from intempo.tasks.musicbench.clips import PlannedClip


def analyse_clips(settings: BuildSettings, sources: list[list[PlannedClip]]) -> dict[str, Analysis]:
    """Return the analysis of each source's clips, by their keys."""
    analyses = {}
    for clips in sources:
        for planned, audio in decoded(clips, settings):
            assert planned.member.source.path
            rhythm = true_rhythm(planned.member.source.path, planned.clip.start, audio.duration)
            analyses[planned.key] = analyse(audio, settings.recipe, rhythm)
    return analyses


def decoded(clips: list[PlannedClip], settings: BuildSettings) -> Iterator[tuple[PlannedClip, Audio]]:
    source = clips[0].member.source
    wanted = {planned.clip.number: planned for planned in clips}
    try:
        for number, audio in source_windows(source, settings):
            if number in wanted and samples_digest(audio) == wanted[number].clip.samples_digest:
                yield wanted.pop(number), audio
            if not wanted:
                return
    except UnusableAudioError as error:  # it decoded a moment ago, so any other fault is a change
        if error.reason == "inaccessible":
            raise IntempoError(f"{error}; run the build again to go on") from None
    raise IntempoError(f"{source.path} changed during the build; run it again to go on")
