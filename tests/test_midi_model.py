import json
import shutil

import mido
import numpy as np
import pytest
import torch
from transformers import GPT2Config, GPT2LMHeadModel

from intempo.app import midi_api
from intempo.data_contracts.errors import InputError, IntempoError
from intempo.data_contracts.keys import Key
from intempo.data_contracts.midi import tokens
from intempo.data_contracts.midi.instruments import parse_instruments
from intempo.data_contracts.settings.midi import ClusterSettings
from intempo.data_contracts.sources import Span
from intempo.model.midi.clusters import find_clusters, nearest
from intempo.model.midi.sampling import _Window
from intempo.model.midi.stored import load_midi_model
from intempo.model.midi.texts import WordEmbedder, load_embedder, make_embedder
from intempo.model.midi.training import piece_losses, unseen_percent
from intempo.model.midi.word2vec import learn_word_vectors
from intempo.tasks.audio.decoding import read_audio
from intempo.tasks.midi.judging import is_playing
from intempo.tasks.scores.accents import heard_tempo
from intempo.tasks.scores.reading import read_midi
from tests.disks import files_under, full_disk
from tests.helpers import json_lines, run

PLAYED = ["start", "end", "pitch", "instrument", "velocity"]


@pytest.fixture(scope="module")
def public_checkpoint(tmp_path_factory):
    """A miniature of stanford-crfm/music-small-800k, with random weights."""
    torch.manual_seed(0)
    config = GPT2Config(vocab_size=55_028, n_embd=16, n_layer=2, n_head=2, scale_attn_by_inverse_layer_idx=True)
    GPT2LMHeadModel(config).save_pretrained(folder := tmp_path_factory.mktemp("public"))
    return folder


@pytest.fixture
def source(corpus, tmp_path):
    """With a change of tempo and a pedal, which tokens cannot hold."""
    file = mido.MidiFile(corpus / "midi/starter-00000.mid")
    file.tracks[0].insert(-1, mido.MetaMessage("set_tempo", tempo=600_000, time=3840))
    file.tracks[1].insert(5, mido.UnknownMetaMessage(0x4B, (1,), time=7))
    file.tracks[1].insert(9, mido.Message("control_change", control=64, value=99))
    file.save(tmp_path / "source.mid")
    return tmp_path / "source.mid"


def test_training_learns_and_the_evaluation_scores_text_and_prompts(midi_model, midi_dataset, tmp_path):
    losses = [
        each["validation_loss"] for each in json_lines(midi_model / "training/midi/log.jsonl") if "loss" not in each
    ]
    assert losses[-1] < 0.95 * losses[0]
    results = midi_api.evaluate(midi_model, midi_dataset, out=tmp_path, prompts=2, workers=1)
    own = results["perplexity"]["by_text"]["own text"]
    assert own["event"] == pytest.approx(own["onset"] * own["duration"] * own["note"])
    assert own != results["perplexity"]["by_text"]["no text"]
    assert f"never showed {results['perplexity']['unseen_percent']['note']:.1f}%" in results["summary"]
    assert results["control"]["only_those"] == results["control"]["all_playing"] == 100
    assert results["systems"]["steering off"]["only_those"]["value"] < 100
    assert "steering off" in (tmp_path / "report.html").read_text()


def test_unseen_notes_are_counted_and_texts_in_one_cluster_share_a_pass(midi_model):
    network, passes = load_midi_model(midi_model).network, []
    duration, seen = (int(network.candidates(slot, only_seen=True)[0]) for slot in (1, 2))
    unseen = int(torch.where(~network.seen)[0][-2])
    triples = [token for note in (seen, seen, seen, unseen) for token in (0, duration, note)]
    batch = torch.tensor([[tokens.AUTOREGRESS, *triples]])
    assert unseen_percent(network, [batch]) == {"duration": 0, "note": 25}
    texts = torch.stack([network.centres[0], network.centres[1], 1.01 * network.centres[0]])
    alone = np.concatenate([piece_losses(network, [batch], text[None]) for text in texts])
    network.register_forward_hook(lambda *_: passes.append(1))
    assert np.array_equal(piece_losses(network, [batch], texts), alone)
    assert len(passes) == 2


def test_a_full_disk_leaves_the_last_model(midi_model, midi_dataset, midi_settings, tmp_path):
    out = shutil.copytree(midi_model, tmp_path / "model")
    with full_disk(1_000_000), pytest.raises(IntempoError, match=r"cannot save .*File too large"):
        midi_api.train(midi_dataset, out, **midi_settings)
    assert files_under(out, "training") == files_under(midi_model, "training")


def test_the_command_obeys_the_prompt_for_three_minutes(midi_model, tmp_path):
    prompt = "A piano and a bagpipe in F# minor at 96 BPM."
    result = run(
        "midi",
        "generate",
        prompt,
        "--model",
        midi_model,
        "--out",
        tmp_path / "a.mid",
        "--duration",
        185,
        "--seed",
        1,
        "--json",
    )
    score = read_midi(tmp_path / "a.mid").score
    assert json.loads(result.stdout)["notes_added"] == len(score.notes)
    assert sorted(score.instruments) == list(parse_instruments("piano, bagpipe"))
    assert all(is_playing(score, each) for each in score.instruments)
    assert (score.key, score.duration) == (Key.parse("F#m"), pytest.approx(185, abs=2))
    assert mido.MidiFile(tmp_path / "a.mid").length == pytest.approx(score.duration, abs=0.01)


def test_the_tempo_is_heard_from_the_notes(corpus):
    pairs = [
        (read_midi(corpus / f"midi/starter-{n:05}.mid").score, each["bpm"])
        for n, each in enumerate(json_lines(corpus / "labels.jsonl"))
    ]
    assert sum(abs(heard_tempo(score) / bpm - 1) < 0.01 for score, bpm in pairs) >= 12


def test_twenty_instruments_find_channels_and_render(midi_model, tmp_path):
    programs = list(range(0, 100, 5))
    options = {"instruments": ",".join(map(str, programs)), "duration": 8, "render": tmp_path / "a.wav", "seed": 0}
    midi_api.generate("Music", midi_model, tmp_path / "a.mid", **options)
    score = read_midi(tmp_path / "a.mid").score
    assert sorted(score.instruments) == programs
    assert all(len(played) == 1 for played in score.channels.values())
    assert not read_audio(tmp_path / "a.wav").is_silent


@pytest.mark.parametrize(("options", "prompt"), [({"accompany": True}, "Add only a tuba"), ({"duration": 25}, "More")])
def test_accompanying_and_continuing_keep_the_users_tracks_byte_for_byte(midi_model, source, tmp_path, options, prompt):
    midi_api.generate(prompt, midi_model, tmp_path / "a.mid", midi=source, seed=0, **options)
    before, after = read_midi(source), read_midi(tmp_path / "a.mid")
    assert after.tracks[: len(before.tracks)] == before.tracks
    new = set(after.score.instruments) - set(before.score.instruments)
    assert (new, round(after.score.duration)) in (
        (set(parse_instruments("tuba")), round(before.score.duration)),
        (set(), 25),
    )


def test_a_continuation_of_a_piece_that_fades_out_can_be_heard(midi_model, corpus, tmp_path):
    file = mido.MidiFile(corpus / "midi/starter-00000.mid")
    for track in file.tracks[1:]:
        channel = next(message.channel for message in track if message.type == "note_on")
        track.insert(-3, mido.Message("control_change", channel=channel, control=7, value=0))
    file.save(tmp_path / "a.mid")
    midi_api.generate(
        "More", midi_model, tmp_path / "b.mid", midi=tmp_path / "a.mid", duration=24, render=tmp_path / "b.wav", seed=0
    )
    assert not read_audio(tmp_path / "b.wav", Span(19, 23)).is_silent


def test_infilling_changes_only_its_range(midi_model, source, tmp_path):
    midi_api.generate("", midi_model, tmp_path / "a.mid", midi=source, infill=(4, 8), seed=0)
    (before, old), (after, new) = (
        (sorted(score.notes[~inside][PLAYED].tolist()), sorted(score.notes[inside][PLAYED].tolist()))
        for score in (read_midi(source).score, read_midi(tmp_path / "a.mid").score)
        for inside in [np.abs(score.seconds(score.notes["start"]) + 1e-6 - 6) < 2]
    )
    assert after == before
    assert new
    assert new != old
    assert read_midi(tmp_path / "a.mid").score.tempi == read_midi(source).score.tempi
    assert any(message.is_cc(64) for message in mido.MidiFile(tmp_path / "a.mid"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"infill": (50, 60)}, "cannot fill 50 to 60 s"),
        ({"bpm": 50}, "keeps its own tempo"),
        ({"instruments": "kazoo"}, "not a known instrument"),
        ({"duration": 3}, "too short"),
    ],
)
def test_a_bad_request_is_refused_before_the_model_is_loaded(source, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        midi_api.generate("Music", "absent", tmp_path / "a.mid", midi=source, **options)


@torch.no_grad()
def test_the_cache_gives_what_stock_gpt2_does(public_checkpoint):
    network = load_midi_model(public_checkpoint).network
    window = _Window(network, network.opening(torch.tensor([tokens.AUTOREGRESS]), torch.zeros(1, 1)), 341, None, 0)
    events = np.array([(10 * n, 20, 60 + n, n % 2) for n in range(12)])
    for part in np.split(events, 4):
        window.make_room(part, int(part[-1, 0]))
        hidden = window.hidden()
        window.unread += [5, 10_005]
        window.hidden()
        window.forget(2)
    stock = GPT2LMHeadModel.from_pretrained(public_checkpoint)(
        torch.tensor([[tokens.AUTOREGRESS, *tokens.to_tokens(events)]])
    )
    torch.testing.assert_close(network.gpt.lm_head(hidden), stock.logits[0, -1])


def test_a_public_checkpoint_plays_and_fine_tunes_with_two_tokens_a_cluster(
    public_checkpoint, corpus, source, tmp_path
):
    assert midi_api.generate("A flute", public_checkpoint, tmp_path / "a.mid", duration=4, seed=0)["instruments"] == [
        "flute"
    ]
    midi_api.build(corpus / "midi", tmp_path / "data", recipe="paper")
    settings = {"embedding": "word2vec", "clusters": 2, "context_events": 32, "warmup_steps": 0, "learning_rate": 1e-2}
    summary = midi_api.train(tmp_path / "data", tmp_path / "model", init_from=public_checkpoint, steps=8, **settings)
    assert summary.validation_loss < summary.first_validation_loss
    config = GPT2LMHeadModel.from_pretrained(tmp_path / "model").config
    assert (config.vocab_size, config.scale_attn_by_inverse_layer_idx) == (55_028 + 4, True)
    assert midi_api.generate("Pop", tmp_path / "model", tmp_path / "b.mid", midi=source, infill=(3, 5), seed=0)[
        "notes_added"
    ]


def test_text_as_a_prefix_reaches_the_network(midi_dataset, midi_settings, tmp_path):
    midi_api.train(midi_dataset, tmp_path, **midi_settings | {"conditioning": "prefix", "steps": 10})
    model, window = (
        load_midi_model(tmp_path),
        torch.tensor([[tokens.AUTOREGRESS, 0, 10_048, 11_060, 48, 10_048, 11_064]]),
    )
    rock, waltz = (model.network(window, model.embed([text]))[0] for text in ("A rock song", "A waltz"))
    assert not torch.equal(rock, waltz)


def test_word2vec_repeats_itself_and_pairs_words_that_keep_the_same_company():
    pairs = {"violin": "cello", "kick": "snare", "sad": "mournful"}
    texts = [
        [f"{first}-{(n + step) % 40}" if step else word for step in range(-2, 3)]
        for first, second in pairs.items()
        for word in (first, second)
        for n in range(400)
    ]
    words, vectors = learn_word_vectors(texts, 0)
    assert torch.equal(vectors, learn_word_vectors(texts, 0)[1])
    firsts, seconds = (WordEmbedder(words, vectors)([*each]) for each in (pairs, pairs.values()))
    assert (firsts @ seconds.T).argmax(dim=1).tolist() == [0, 1, 2]
    assert (firsts * seconds).sum(dim=1).min() > 0.8


@pytest.mark.parametrize("name", ["tfidf", "word2vec", "sentence-transformers/all-MiniLM-L6-v2"])
def test_embedders_find_the_groups_and_survive_saving(name, tmp_path):
    subjects = ("slow piano ballad", "fast metal guitar riff", "jazz trumpet swing tune")
    texts = [
        f"{subject} {subject} {word}" for subject in subjects for word in ("today", "again", "here", "now", "live")
    ]
    embedder = make_embedder(name, texts, 0)
    centres, (trial,) = find_clusters(vectors := embedder(texts), ClusterSettings(clusters=3))
    assert [len(set(group)) for group in nearest(vectors, centres).reshape(3, 5).tolist()] == [1, 1, 1]
    assert trial.largest_share == pytest.approx(1 / 3)
    embedder.save(tmp_path)
    torch.testing.assert_close(load_embedder(tmp_path)(texts), vectors)
