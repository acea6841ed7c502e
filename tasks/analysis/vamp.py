"""Calls to a Vamp plug-in through its C interface, as the vamphost package cannot be installed on Python 3.14."""

from collections.abc import Iterable, Mapping
from ctypes import CDLL, CFUNCTYPE, POINTER, Structure, byref, c_char_p, c_float, c_int, c_uint, c_void_p
from itertools import count, takewhile
from pathlib import Path

from intempo.data_contracts.errors import IntempoError
from intempo.tasks.analysis.spectrum import BLOCK, SAMPLE_RATE, STEP, Spectra

_API_VERSION = 2
_NANOSECONDS = 10**9


# These follow the order of the fields in vamp.h. Those that start with an underscore only hold a place.
class _Feature(Structure):
    _fields_ = (
        ("_has_time", c_int),
        ("seconds", c_int),
        ("nanoseconds", c_int),
        ("_value_count", c_uint),
        ("_values", c_void_p),
        ("label", c_char_p),
    )


class _Output(Structure):
    _fields_ = (("count", c_uint), ("features", POINTER(_Feature)))


class _Descriptor(Structure):
    _fields_ = (
        ("_api_version", c_uint),
        ("identifier", c_char_p),
        ("_name_description_and_maker", c_char_p * 3),
        ("_version", c_int),
        ("_copyright", c_char_p),
        ("parameter_count", c_uint),
        ("parameters", POINTER(POINTER(c_char_p))),  # each starts with its identifier
        ("_program_count", c_uint),
        ("_programs", c_void_p),
        ("_input_domain", c_int),
        ("instantiate", CFUNCTYPE(c_void_p, c_void_p, c_float)),
        ("_cleanup", c_void_p),
        ("initialise", CFUNCTYPE(c_int, c_void_p, c_uint, c_uint, c_uint)),
        ("reset", CFUNCTYPE(None, c_void_p)),
        ("_get_parameter", c_void_p),
        ("set_parameter", CFUNCTYPE(None, c_void_p, c_int, c_float)),
        ("_programs_sizes_and_outputs", c_void_p * 9),
        ("process", CFUNCTYPE(POINTER(_Output), c_void_p, c_void_p, c_int, c_int)),
        ("remaining", CFUNCTYPE(POINTER(_Output), c_void_p)),
        ("release", CFUNCTYPE(None, POINTER(_Output))),
    )


class Plugin:
    """An instance of a plug-in that reads one channel's spectra, and gives timed labels once it has them all."""

    def __init__(self, library: Path, identifier: str, parameters: Mapping[str, float]) -> None:
        self._calls = calls = _find_descriptor(library, identifier)
        self._handle = calls.instantiate(byref(calls), SAMPLE_RATE)
        for index in range(calls.parameter_count):
            if (name := calls.parameters[index][0].decode()) in parameters:
                calls.set_parameter(self._handle, index, parameters[name])
        if not calls.initialise(self._handle, 1, STEP, BLOCK):
            raise IntempoError(f"{identifier} in {library} refuses blocks of {BLOCK} samples")

    def labels(self, spectra: Iterable[Spectra]) -> list[tuple[float, str]]:
        """Return the time and label of each feature in the first output. A spectrum's time is its block's centre."""
        calls, handle = self._calls, self._handle
        calls.reset(handle)
        for step, spectrum in enumerate(spectra):
            centre = divmod((step * STEP + BLOCK // 2) * _NANOSECONDS // SAMPLE_RATE, _NANOSECONDS)
            calls.release(calls.process(handle, byref(c_void_p(spectrum.ctypes.data)), *centre))
        outputs = calls.remaining(handle)
        features = outputs[0].features[: outputs[0].count]
        labels = [(each.seconds + each.nanoseconds / _NANOSECONDS, each.label.decode()) for each in features]
        calls.release(outputs)
        return labels


def _find_descriptor(library: Path, identifier: str) -> _Descriptor:
    try:
        describe = CDLL(library.resolve()).vampGetPluginDescriptor
    except (OSError, AttributeError) as error:
        raise IntempoError(f"{library} is not a Vamp plug-in for this machine: {error}") from error
    describe.restype = POINTER(_Descriptor)
    for descriptor in takewhile(bool, (describe(_API_VERSION, index) for index in count())):
        if descriptor.contents.identifier.decode() == identifier:
            return descriptor.contents
    raise IntempoError(f"{library} has no plug-in named {identifier}")
