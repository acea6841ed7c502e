"""The features of whole files."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from intempo.data_contracts.settings.build import Recipe
from intempo.tasks.analysis.extract import analyze_file, fetch_extractors
from intempo.tasks.runtime.runner import Job, Runner

_WORTH_WORKERS_BYTES = 20 << 20  # below this, starting workers takes longer than it saves


def analyze_files(runner: Runner, paths: list[Path], recipe: Recipe) -> Iterator[dict[str, Any]]:
    """In the order given."""
    fetch_extractors()
    if len(paths) == 1 or sum(path.stat().st_size for path in paths if path.is_file()) < _WORTH_WORKERS_BYTES:
        return (analyze_file(path, recipe) for path in paths)
    jobs = (Job(f"analyze {path.name}", partial(analyze_file, path, recipe)) for path in paths)
    results = {result["path"]: result for result in runner.map("analyze", jobs, len(paths), "file")}
    return (results[str(path)] for path in paths)
