"""Encoding a dataset's first training shard, batched and on every core, against a clip at a time.

python -m benchmarks.encoding MODEL DATASET
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import load_file

from benchmarks.clock import steady_seconds
from intempo.model.devices import pick_device
from intempo.model.stored import load_model
from intempo.model.training.cache import ShardEncoder
from intempo.model.training.rows import training_shards
from intempo.tasks.storage.datasets import open_dataset


def main(model: Path, dataset: Path) -> None:
    parts, stored, device, cores = load_model(model), open_dataset(dataset), pick_device(), torch.get_num_threads()
    shard, results = training_shards(stored)[0], []
    ways = {"A clip at a time, one thread": (1, False), "A clip at a time": (cores, False), "Batched": (cores, True)}
    for name, (threads, is_batched) in ways.items():
        torch.set_num_threads(threads)
        encoder = ShardEncoder(parts.codec.to(device), parts.text_encoder.to(device), device)
        if not is_batched:
            encoder.threads, encoder.batch_samples = 1, 0
        with tempfile.TemporaryDirectory() as scratch:
            target = Path(scratch, "encoded")
            whole = steady_seconds(partial(encoder.encode, stored.open_shard(shard), target))
            # The encoder now remembers the sentences, as it does most of them after the first shards.
            again = steady_seconds(partial(encoder.encode, stored.open_shard(shard), target))
            results.append((whole, again, latents := load_file(target)["latents"].float()))
        first = results[0]
        difference = (latents - first[2]).abs().max()
        print(
            f"{name}, on {device}: {whole:.2f} s ({first[0] / whole:.2f} times as fast); with its sentences "
            f"known, {again:.2f} s ({first[1] / again:.2f} times); latents differ by {difference:g}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("dataset", type=Path)
    main(**vars(parser.parse_args()))
