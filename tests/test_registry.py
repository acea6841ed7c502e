import json

import pandas
import pytest

from intempo.app import api
from intempo.data_contracts.errors import InputError
from intempo.tasks.evaluation.control import PAPER_METRICS
from intempo.tasks.evaluation.results import Estimate
from intempo.tasks.training.gate import judge, why_worse
from intempo.tasks.training.registry import Registry


@pytest.mark.parametrize(
    ("losses", "scores", "fault"),
    [
        ((0.5, 0.4), [(80, 70), (60, 72), (50, 45)], None),
        ((0.5, 0.51), [(0, 100)] * 9, "validation loss"),
        ((0.5, float("nan")), [], "validation loss"),
        ((0.5, 0.4), [(80, 60), (70, 55), (90, 72)], "follows the controls less well"),
    ],
)
def test_what_counts_as_worse(losses, scores, fault):
    found = why_worse(losses, scores, (Estimate(), Estimate()))
    assert fault in found if fault else found is None


@pytest.mark.parametrize(
    ("distance", "clips", "is_worse"), [(40, 50, True), (33, 50, False), (10, 50, False), (40, 3, False)]
)
def test_sound_is_worse_only_beyond_chance(distance, clips, is_worse):
    distances = tuple(Estimate(value, value - 4, value + 4, clips) for value in (30, distance))
    assert why_worse((0.5, 0.4), [], distances) == (
        "its sound is further from real music: 40.0, against 30.0" if is_worse else None
    )


@pytest.mark.parametrize(("listener", "promoted"), [("", True), ("default_", False)])
def test_the_gate_goes_by_the_default_recipes_listener(listener, promoted, tmp_path):
    log = tmp_path / "training/denoiser/log.jsonl"
    log.parent.mkdir(parents=True)
    log.write_text('{"validation_loss": 0.5}\n{"validation_loss": 0.4}\n')
    scores = {prefix + name: 80.0 for prefix in ("", "default_") for name in PAPER_METRICS}
    changes = {"rival": {}, str(tmp_path): {f"{listener}TB": 0.0}}
    rows = [{"id": id_, "system": name} | scores | changed for id_ in "abc" for name, changed in changes.items()]
    pandas.DataFrame(rows).to_parquet(tmp_path / "clips.parquet")
    system = {"control": {}, "default_control": {}, "clips": 3, "copies": ["a"]}
    system["quality"] = {"musicnn_FAD": vars(Estimate(20, 15, 25, 3))}
    (tmp_path / "results.json").write_text(json.dumps({"systems": dict.fromkeys([*changes, "real audio"], system)}))
    decision = judge(tmp_path, "rival", tmp_path)
    assert decision.promoted == promoted
    assert "copies its training audio in 1 of 3" in decision.reason
    assert "real clips have 20.0 | 20.0 | 20.0 |" in decision.summary


def record(name, parent, promoted=True):
    return {"name": name, "parent": parent, "promoted": promoted, "scores": {"validation_loss": 1}}


def test_promoting_refusing_and_rolling_back(tmp_path):
    registry = Registry(tmp_path)
    with registry.locked():
        for each in (record("0001-a", None), record("0002-b", "0001-a"), record("0003-c", "0002-b", promoted=False)):
            registry.decide(each)
        with pytest.raises(InputError, match="another retraining run"):
            api.rollback(tmp_path)
    assert (tmp_path / "current").resolve() == tmp_path / "models/0002-b"
    assert api.rollback(tmp_path) == registry.current == "0001-a"
    with pytest.raises(InputError, match="no earlier model"):
        api.rollback(tmp_path)
    assert api.rollback(tmp_path, "2") == "0002-b"


def test_a_promotion_that_was_cut_off_is_finished_by_the_next_run(tmp_path):
    registry = Registry(tmp_path)
    with registry.locked():
        (registry.models / "0001-a").mkdir(parents=True)
        (registry.models / "0001-a/record.json").write_text(json.dumps(record("0001-a", None) | {"switching": True}))
    with registry.locked():
        assert registry.current == "0001-a"
