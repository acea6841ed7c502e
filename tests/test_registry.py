import json

import pytest

from intempo.app import api
from intempo.data_contracts.errors import InputError
from intempo.tasks.training.gate import why_worse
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
    found = why_worse(losses, scores)
    assert fault in found if fault else found is None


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
