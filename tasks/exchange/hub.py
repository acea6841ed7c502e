"""Upload a bundle to the Hugging Face Hub, in one commit."""

import warnings
from dataclasses import dataclass

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, get_token
from huggingface_hub.errors import HfHubHTTPError, HFValidationError

from intempo.data_contracts.errors import InputError, IntempoError
from intempo.tasks.exchange.bundle import Bundle
from intempo.tasks.storage.shard_store import CARD_NAME

_NEW_REPOSITORY_FILES = {".gitattributes", CARD_NAME}
_SIGN_IN = "run 'hf auth login', or set HF_TOKEN to a token with write access"


@dataclass(frozen=True)
class PushSummary:
    repo_id: str
    kind: str
    url: str
    private: bool
    files: list[str]
    removed: list[str]

    def __str__(self) -> str:
        removed = f", and removed {len(self.removed):,} of an earlier push" if self.removed else ""
        visibility = "private" if self.private else "public"
        return f"Pushed {len(self.files):,} files{removed}. The {self.kind} is {visibility}: {self.url}"


def check_token() -> None:
    if not get_token():
        raise InputError(f"pushing needs a Hugging Face token: {_SIGN_IN}")


def upload(bundle: Bundle, repo_id: str, public: bool, overwrite: bool) -> PushSummary:
    """Make the repository if need be, and bring it up to date. One that exists keeps its visibility."""
    try:
        return _upload(bundle, repo_id, public, overwrite)
    except IntempoError:
        raise
    except HFValidationError:
        raise InputError(f"{repo_id!r} is not a repository's id; write it like you/my-music") from None
    except Exception as error:  # the client passes on the errors of several transports, which share no class
        if isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403):
            reason = f" ({error.server_message})" if error.server_message else ""
            raise InputError(f"the hub refused your token for {repo_id}{reason}: {_SIGN_IN}") from None
        raise IntempoError(f"could not push to {repo_id}: {' '.join(str(error).split())}") from error


def _upload(bundle: Bundle, repo_id: str, public: bool, overwrite: bool) -> PushSummary:
    hub = HfApi()
    url = hub.create_repo(repo_id, repo_type=bundle.kind, private=not public, exist_ok=True)
    repo_id = url.repo_id  # with its owner, if none was given
    private = bool(hub.repo_info(repo_id, repo_type=bundle.kind).private)
    if not private and not public:
        raise InputError(f"{repo_id} exists and is public; choose another name, or push into it with --public")
    present = hub.list_repo_files(repo_id, repo_type=bundle.kind)
    is_ours = bundle.was_pushed_to(present)
    if not is_ours and not overwrite and (foreign := sorted(set(present) - _NEW_REPOSITORY_FILES)):
        raise InputError(
            f"{repo_id} holds {foreign[0]} and is not an intempo {bundle.kind}; "
            "choose another name, or push into it with --overwrite"
        )
    stale = sorted(name for name in present if is_ours and bundle.has_place_for(name) and name not in bundle.files)
    additions = [CommitOperationAdd(name, content) for name, content in bundle.files.items()]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "It seems that you are about to commit a data file")  # trained_on.parquet
        hub.create_commit(
            repo_id,
            [*additions, *map(CommitOperationDelete, stale)],
            commit_message=f"Push {bundle.summary} from intempo",
            repo_type=bundle.kind,
        )
    return PushSummary(repo_id, bundle.kind, str(url), private, sorted(bundle.files), stale)
