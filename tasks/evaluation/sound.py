"""How far each system's sound is from real music, by musicnn, beside as many real clips."""

from collections.abc import Iterable

from intempo.data_contracts.errors import IntempoError
from intempo.data_contracts.samples import Audio
from intempo.tasks.analysis.downloads import MUSICNN_WEIGHTS
from intempo.tasks.audio.decoding import read_audio
from intempo.tasks.audio_models.judge import JUDGE, Impression, impression
from intempo.tasks.audio_models.musicnn import SAMPLE_RATE
from intempo.tasks.evaluation.cases import REAL, Systems
from intempo.tasks.evaluation.distances import excess_estimates, paired_divergence
from intempo.tasks.evaluation.results import Estimate
from intempo.tasks.runtime.progress import Progress

SOUND_METRICS = DISTANCE, EXCESS, DIVERGENCE = ("musicnn_FAD", "musicnn_excess", "musicnn_KL")


def sound_scores(systems: Systems, others: Iterable[Audio], progress: Progress) -> dict[str, dict[str, Estimate]]:
    """Return estimates by system and metric.

    Distances are to `others`, real clips that no prompt describes. Without any, half of the real takes serve.
    """
    if REAL not in systems:
        return _missing(systems, "it needs real audio to compare with")
    try:
        MUSICNN_WEIGHTS.folder()
    except IntempoError as error:
        return _missing(systems, str(error))
    heard: dict[str, dict[str, Impression]] = {name: {} for name in systems}
    with progress("sound", sum(map(len, systems.values())), "clip") as advance:
        for name, takes in systems.items():
            for take in takes:
                if take.path:
                    heard[name][take.id] = impression(read_audio(take.path).at_rate(SAMPLE_RATE))
                advance(1)
    # The distance grows as a set shrinks, so a prompt that one system refused leaves every set.
    ids = [id_ for id_ in heard[REAL] if all(id_ in clips for clips in heard.values())]
    reference = [impression(audio.at_rate(SAMPLE_RATE)).embeddings for audio in others]
    if len(reference) < 2:
        ids, reference = ids[::2], [heard[REAL][id_].embeddings for id_ in ids[1::2]]
    sets = {name: [clips[id_].embeddings for id_ in ids] for name, clips in heard.items()}
    logits = {name: {id_: each.logits for id_, each in clips.items()} for name, clips in heard.items()}
    return {
        name: {DISTANCE: distance, EXCESS: excess, DIVERGENCE: paired_divergence(logits[REAL], logits[name], JUDGE)}
        for name, (distance, excess) in excess_estimates(sets, REAL, reference, JUDGE).items()
    }


def _missing(systems: Systems, reason: str) -> dict[str, dict[str, Estimate]]:
    return {name: dict.fromkeys(SOUND_METRICS, Estimate(model=JUDGE, missing=reason)) for name in systems}
