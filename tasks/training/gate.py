"""The retraining gate: is a candidate no worse than the model that it started from?"""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from intempo.tasks.evaluation.cases import REAL
from intempo.tasks.evaluation.control import PAPER_METRICS
from intempo.tasks.evaluation.report import CLIPS_NAME, DEFAULT_PREFIX
from intempo.tasks.evaluation.results import Z_95, Estimate
from intempo.tasks.evaluation.sound import DISTANCE
from intempo.tasks.training.run_folder import LOG_NAME, WORK_FOLDER

_ONE_SIDED_95 = float(stats.norm.ppf(0.95))
_LEAST_CLIPS_FOR_SOUND = 10  # resampling fewer understates how much a distance varies


class Decision(NamedTuple):
    promoted: bool
    reason: str
    scores: dict[str, Any]
    summary: str  # the numbers compared, in Markdown


def judge(candidate: Path, rival: str | None, evaluation: Path) -> Decision:
    """Compare the two on the validation rows, from the candidate's log and from an evaluation of both."""
    log = pd.read_json(candidate / WORK_FOLDER / "denoiser" / LOG_NAME, lines=True, precise_float=True)
    # Fine-tuning starts as its rival, so its first loss is that model's.
    before, after = map(float, log["validation_loss"].dropna().iloc[[0, -1]])
    clips = pd.read_parquet(evaluation / CLIPS_NAME).set_index(["id", "system"])
    means = clips[[DEFAULT_PREFIX + name for name in PAPER_METRICS]].mean(axis=1).unstack()
    pairs = means[[rival, str(candidate)]].dropna().to_numpy() if rival else np.zeros((0, 2))
    systems = json.loads((evaluation / "results.json").read_bytes())["systems"]
    ours, real = systems[str(candidate)], Estimate(**systems[REAL]["quality"][DISTANCE])
    distance = Estimate(**ours["quality"][DISTANCE])
    rivals_distance = Estimate(**systems[rival]["quality"][DISTANCE]) if rival else Estimate()
    fault = why_worse((before, after), [*map(tuple, pairs)], (rivals_distance, distance)) if rival else None
    reason = fault or ("it is no worse on the validation data" if rival else "it is the first")
    lines = ["| | before | candidate |", "| --- | ---: | ---: |", f"| validation loss | {before:.4f} | {after:.4f} |"]
    if len(pairs):
        lines.append("| mean control score, {} clips | {:.1f} | {:.1f} |".format(len(pairs), *pairs.mean(axis=0)))
    if distance.clips:
        cells = " | ".join(f"{each.value:.1f}" if each.clips else "–" for each in (rivals_distance, distance))
        lines.append(f"| distance from real music, where {real.clips} real clips have {real.value:.1f} | {cells} |")
    if ours["copies"]:
        reason += f"; it copies its training audio in {len(ours['copies'])} of {ours['clips']} clips"
    summary = "\n".join([*lines, "", f"{'Refused' if fault else 'Promoted'}: {reason}."])
    scores = {name: ours[name] for name in ("control", "default_control", "quality", "copies")}
    return Decision(not fault, reason, {"validation_loss": after, **scores}, summary)


def why_worse(
    losses: tuple[float, float], scores: list[tuple[float, float]], distances: tuple[Estimate, Estimate]
) -> str | None:
    """Return why a candidate is worse, or None. Each pair holds the rival's value and then the candidate's.

    The loss is precise, so any rise counts. Control scores and distances are not, so a change must be beyond chance.
    """
    if not losses[1] <= losses[0]:
        return f"its validation loss is {losses[1]:.4f}, against {losses[0]:.4f} for the model that it started from"
    changes = np.array([candidate - rival for rival, candidate in scores])
    if len(changes) > 1 and changes.mean() + _ONE_SIDED_95 * stats.sem(changes) < 0:
        return f"it follows the controls less well, by {-changes.mean():.1f} points on {len(changes)} clips"
    if min(each.clips for each in distances) >= _LEAST_CLIPS_FOR_SOUND:
        before, after = values = np.array([each.value for each in distances])
        errors = (np.array([each.high for each in distances]) - values) / Z_95
        if after - before > _ONE_SIDED_95 * np.hypot(*errors):
            return f"its sound is further from real music: {after:.1f}, against {before:.1f}"
    return None
