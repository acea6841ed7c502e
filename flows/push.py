"""Upload a dataset or a model to the Hugging Face Hub."""

from intempo.data_contracts.errors import InputError
from intempo.data_contracts.settings.sharing import PushParameters
from intempo.tasks.exchange.bundle import read_bundle
from intempo.tasks.exchange.hub import PushSummary, check_token, upload
from intempo.tasks.runtime.runner import Runner
from intempo.tasks.storage.locations import location
from intempo.tasks.storage.mirrors import Mirror


def push_folder(runner: Runner, parameters: PushParameters) -> PushSummary:
    folder, repo_id = location(parameters.folder), parameters.repo_id
    if not folder.is_dir():
        raise InputError(f"there is no folder {folder}")
    check_token()
    mirror = Mirror(folder)  # the hub's client uploads only local files
    mirror.pull(skip="training/")
    bundle = runner.run("gather files", folder, read_bundle, mirror.local, repo_id)
    summary = runner.run("upload", repo_id, upload, bundle, repo_id, parameters.public, parameters.overwrite)
    if parameters.public and summary.private:
        runner.note(
            f"{summary.repo_id} was private and stays so, as opening it would show its earlier commits too. "
            "Its settings on the hub can make it public."
        )
    return summary
