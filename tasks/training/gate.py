"""The retraining gate: is a candidate no worse than the model that it started from?"""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from intempo.tasks.evaluation.control import PAPER_METRICS
from intempo.tasks.evaluation.report import CLIPS_NAME
from intempo.tasks.training.run_folder import LOG_NAME, WORK_FOLDER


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
    means = clips[list(PAPER_METRICS)].mean(axis=1).unstack()
    pairs = means[[rival, str(candidate)]].dropna().to_numpy() if rival else np.zeros((0, 2))
    fault = why_worse((before, after), [*map(tuple, pairs)]) if rival else None
    reason = fault or ("it is no worse on the validation data" if rival else "it is the first")
    lines = ["| | before | candidate |", "| --- | ---: | ---: |", f"| validation loss | {before:.4f} | {after:.4f} |"]
    if len(pairs):
        lines.append("| mean control score, {} clips | {:.1f} | {:.1f} |".format(len(pairs), *pairs.mean(axis=0)))
    control = json.loads((evaluation / "results.json").read_bytes())["systems"][str(candidate)]["control"]
    summary = "\n".join([*lines, "", f"{'Refused' if fault else 'Promoted'}: {reason}."])
    return Decision(not fault, reason, {"validation_loss": after, "control": control}, summary)


def why_worse(losses: tuple[float, float], scores: list[tuple[float, float]]) -> str | None:
    """Return why a candidate is worse, or None. Each pair holds the rival's value and then the candidate's.

    The loss is precise, so any rise counts. Control scores are not, so a fall counts when it is beyond chance.
    """
    if not losses[1] <= losses[0]:
        return f"its validation loss is {losses[1]:.4f}, against {losses[0]:.4f} for the model that it started from"
    changes = np.array([candidate - rival for rival, candidate in scores])
    if len(changes) > 1 and changes.mean() + stats.norm.ppf(0.95) * stats.sem(changes) < 0:
        return f"it follows the controls less well, by {-changes.mean():.1f} points on {len(changes)} clips"
    return None
