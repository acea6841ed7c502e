"""Tensors in safetensors files."""

from collections.abc import Mapping
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from intempo.data_contracts.errors import InputError
from intempo.model.saving import partial_file, saving, settle


def save_tensors(tensors: Mapping[str, Tensor], path: Path, metadata: dict[str, str] | None = None) -> None:
    with saving(path), partial_file(path.parent) as partial:
        save_file({name: value.detach().cpu().contiguous() for name, value in tensors.items()}, partial, metadata)
        settle(partial, path)


def load_tensors(path: Path) -> dict[str, Tensor]:
    try:
        return load_file(path)
    except (OSError, SafetensorError):
        raise InputError(f"{path} is missing or damaged") from None


def load_into(module: nn.Module, tensors: Mapping[str, Tensor], source: object, may_lack: tuple[str, ...] = ()) -> None:
    """Load weights that match the module exactly. Only names that contain one of `may_lack` may be missing."""
    check_shapes({name: value.shape for name, value in module.state_dict().items()}, tensors, source, may_lack)
    module.load_state_dict(tensors, strict=False)


def check_shapes(
    shapes: Mapping[str, tuple[int, ...]], tensors: Mapping[str, Tensor], source: object, may_lack: tuple[str, ...] = ()
) -> None:
    missing = [name for name in shapes if name not in tensors and not any(part in name for part in may_lack)]
    misfits = [name for name, value in tensors.items() if shapes.get(name) != value.shape]
    if missing or misfits:
        problem = f"it lacks {missing[0]}" if missing else f"{misfits[0]} has no place of its shape"
        raise InputError(f"the weights of {source} do not fit the model: {problem}")
