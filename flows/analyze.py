"""The features of whole files."""

from functools import partial
from typing import Any

from intempo.data_contracts.settings.parameters import AnalyzeParameters
from intempo.tasks.analysis.extract import analyze_file, fetch_extractors
from intempo.tasks.runtime.runner import Job, Runner
from intempo.tasks.storage.locations import location

_WORTH_WORKERS_BYTES = 20 << 20  # below this, starting workers takes longer than it saves


def analyze_files(runner: Runner, parameters: AnalyzeParameters) -> list[dict[str, Any]]:
    paths, recipe = [*map(location, parameters.files)], parameters.recipe
    fetch_extractors()
    if len(paths) == 1 or sum(path.stat().st_size for path in paths if path.is_file()) < _WORTH_WORKERS_BYTES:
        return [analyze_file(path, recipe) for path in paths]
    jobs = (Job("features", path.name, partial(analyze_file, path, recipe)) for path in paths)
    results = {result["path"]: result for result in runner.map("analyze", jobs, len(paths), "file")}
    return [results[str(path)] for path in paths]
