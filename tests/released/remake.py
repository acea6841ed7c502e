"""Write 9de9fa6.tar.xz: what that release makes of a small synthetic corpus. Run it with that release installed:

git worktree add ../released 9de9fa6 && make -C ../released install
../released/.venv/bin/python tests/released/remake.py
"""

import json
import shutil
import string
import tarfile
import tempfile
from contextlib import chdir
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import soundfile
import soxr
import torch
from transformers import T5Config, T5EncoderModel, T5Tokenizer

from intempo.app import api, midi_api
from intempo.data_contracts.manifest import FORMAT_VERSION
from intempo.tasks.evaluation.cases import Take
from intempo.tasks.evaluation.listening import Listener, ListeningTest

ARCHIVE = Path(__file__).resolve().with_name("9de9fa6.tar.xz")
# These are large, or hold the paths of the machine that wrote them.
LEFT_OUT = ("*/report.html", "*/samples", "retraining/evaluation", "midi-model/training/*.safetensors")
SOURCES, RATE = 12, 8000
BUILD = {"seed": 7, "sample_rate": RATE, "augment": False, "test_size": 3, "validation_size": 2}
LOOP = {"steps": 4, "batch_size": 2, "warmup_steps": 1, "validation_rows": 2, "precision": "no"}
DENOISER = {"kind": "light", "width": 16, "hidden": 8, "dilations": [1], "attention_every": 1, "window_frames": 256}
TRAIN = LOOP | {"denoiser": DENOISER, "text_encoder": "t5", "crop_frames": 48}
MIDI_TRAIN = LOOP | {"width": 2, "layers": 1, "heads": 1, "context_events": 16, "embedding": "tfidf", "clusters": 2}


def write_inputs():
    api.starter("starter", SOURCES, seed=3, workers=1)
    Path("music").mkdir()
    for path in Path("starter/audio").iterdir():
        samples = soxr.resample(*soundfile.read(path), RATE)
        coarse = np.round(samples / np.abs(samples).max() * 63).astype(np.int16) << 8  # 7 bits keep the archive small
        soundfile.write(Path("music", path.name), coarse, RATE)
    shutil.move("starter/midi", "midi")
    table = Path("starter/captions.csv").read_text()
    Path("captions.csv").write_text(table)
    Path("texts.csv").write_text(table.replace(".flac", ""))
    shutil.rmtree("starter")


def write_t5():
    """Write a random T5 with a vocabulary of letters, so that the archive holds nothing from a hub."""
    vocabulary = [(piece, -1.0) for piece in ("<pad>", "</s>", "<unk>", "▁", *string.ascii_letters, *string.digits)]
    T5Tokenizer(vocab=vocabulary, extra_ids=0).save_pretrained("t5")
    torch.manual_seed(0)
    config = T5Config(vocab_size=len(vocabulary), d_model=8, d_kv=4, d_ff=8, num_layers=1, num_heads=2)
    T5EncoderModel(config).save_pretrained("t5")


def write_ratings():
    """Write synthetic ratings: 6 for every clip of one system, and 3 for the other's."""
    takes = [Take(path.stem, "Music", path) for path in sorted(Path("music").iterdir())[:2]]
    test, listener = ListeningTest({"ours": takes, "theirs": takes}, 2, Path("ratings.jsonl")), Listener("x", "general")
    for number, trial in enumerate(test.order(listener)):
        test.save(listener, number, "REL", 6 if trial.system == "ours" else 3)


def write_everything():
    write_inputs()
    write_t5()
    write_ratings()
    api.build("captions.csv", "music", "dataset", workers=1, **BUILD)
    api.build(audio="music", out="uncaptioned", workers=1, sample_rate=RATE, augment=False)
    api.train("dataset", "model", **TRAIN)
    api.generate("A waltz. 140 BPM, Gm7 C7 Fmaj7", "model", "waltz.wav", duration=4, seed=1)
    midi_api.build("midi", "midi-dataset", texts="texts.csv", workers=1, seed=7)
    midi_api.train("midi-dataset", "midi-model", **MIDI_TRAIN)
    config = {"audio": "music", "captions": "captions.csv", "out": "retraining", "evaluation_clips": 2}
    Path("retrain.yaml").write_text(json.dumps(config | {"build": BUILD, "train": TRAIN, "fine_tune": LOOP}))
    api.retrain(config="retrain.yaml", workers=1)


def as_archived(member):
    if any(fnmatch(member.name, pattern) for pattern in LEFT_OUT):
        return None
    return member.replace(mtime=0, uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    assert FORMAT_VERSION == 1, "this is not the release"
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        write_everything()
        with tarfile.open(ARCHIVE, "w:xz", preset=8) as archive:
            for name in sorted(path.name for path in Path().iterdir()):
                archive.add(name, filter=as_archived)
