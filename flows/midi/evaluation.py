"""Perplexity on held-out pieces, and how well new pieces follow those pieces' texts."""

import json
from dataclasses import asdict
from functools import partial
from typing import Any

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.seeding import digest
from intempo.data_contracts.settings.midi_parameters import MidiEvaluateParameters
from intempo.model.devices import pick_device
from intempo.model.midi.composer import Composer
from intempo.model.midi.windows import Windows
from intempo.tasks.evaluation.results import summarise
from intempo.tasks.midi.evaluation import answer_here, answer_prompts, real_scores, text_perplexities
from intempo.tasks.midi.shards import midi_editions
from intempo.tasks.recordings.lineage import leave_out_trained_on
from intempo.tasks.recordings.midi_fingerprint import matching_pairs
from intempo.tasks.reports.rendering import render
from intempo.tasks.runtime.runner import Job, Runner, batches
from intempo.tasks.storage.cache import cache_folder
from intempo.tasks.storage.datasets import open_midi_dataset
from intempo.tasks.storage.files import json_lines
from intempo.tasks.storage.locations import location
from intempo.tasks.storage.locks import claimed
from intempo.tasks.storage.mirrors import local_model
from intempo.tasks.storage.outputs import Content, FolderOutputs

_SHOWN = 6
_WORTH_STARTING_WORKERS = 8


def evaluate_midi(runner: Runner, parameters: MidiEvaluateParameters) -> dict[str, Any]:
    """Evaluate a MIDI model, and return the results. Their `summary` is in Markdown."""
    dataset, out, overwrite = location(parameters.dataset), location(parameters.out), parameters.overwrite
    model, prompts, seed, device = parameters.model, parameters.prompts, parameters.seed or 0, parameters.device
    windows = runner.run("unpack", dataset, Windows, open_midi_dataset(dataset), cache_folder() / "encoded", ("test",))
    folder = local_model(model)
    left_out, notes = leave_out_trained_on(midi_editions(dataset), "test", {model: folder}, matching_pairs)
    held_out = [piece for piece in windows.pieces if piece["subset"] == "test" and piece["id"] not in left_out]
    if not held_out or prompts < 1:
        raise InputError("prompts must be at least 1" if held_out else f"{dataset} has no test pieces")
    pieces = sorted(held_out, key=lambda piece: digest(piece["id"]))[:prompts]
    (outputs := FolderOutputs(out, overwrite)).check(outputs.checksums())
    with claimed(out, ".intempo-midi-evaluation", "MIDI evaluation", overwrite) as (local, _):
        composer = Composer.from_pretrained(folder, device)
        perplexity = runner.run("perplexity", model, text_perplexities, composer.model, windows, left_out)
        if pick_device(device).type == "cpu" and runner.workers > 1 and len(pieces) > _WORTH_STARTING_WORKERS:
            jobs = (
                Job("generate", f"{len(batch)} pieces", partial(answer_prompts, folder, batch, seed), len(batch))
                for batch in batches(pieces, lambda _: 1, runner.workers, 8)
            )
            answers = [each for batch in runner.map("generate", jobs, len(pieces), "prompt") for each in batch]
        else:  # each worker would load its own copy of the model
            answers = runner.run("generate", model, answer_here, composer, pieces, seed, runner.progress)
        answers.sort(key=lambda answer: answer.piece)
        scores = {
            "model": [answer.scores for answer in answers],
            "steering off": [answer.own_scores for answer in answers],
            "real pieces": [*map(real_scores, pieces)],
        }
        systems = {name: {k: asdict(v) for k, v in summarise(each).items()} for name, each in scores.items()}
        results = {
            "pieces": len(held_out),
            "prompts": len(answers),
            "perplexity": perplexity,
            "control": {name: estimate["value"] for name, estimate in systems["model"].items()},
            "systems": systems,
            "left_out": sorted(left_out),
            "notes": notes,
            "report": str(out.absolute() / "report.html"),
        }
        lines = (
            {"file": each.file_name, "prompt": each.prompt, **each.scores, "steering_off": each.own_scores}
            for each in answers
        )
        files: dict[str, Content] = {f"midi/{answer.file_name}": answer.midi for answer in answers}
        files["prompts.jsonl"] = json_lines(lines)
        files["report.html"] = render("midi_evaluation.html", **results, examples=answers[:_SHOWN])
        files["results.json"] = json.dumps(results, indent=1) + "\n"
        runner.run("report", out, FolderOutputs(local, overwrite).write, files).report(runner.note)
    runner.artifact("midi-evaluation", markdown := render("midi_evaluation.md", **results))
    return results | {"summary": markdown}
