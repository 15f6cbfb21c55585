"""Loading of a custom model's cloudpickle that an older sennbench, or another Python version, has written.

Such a pickle names sennbench's classes by their format-2 modules and fields. It also holds the user's own classes and
functions as bytecode, which crashes any other Python version; these are then taken from the user's module instead.
"""

import contextlib
import dataclasses
import dis
import importlib.util
import inspect
import io
import os
import pickle
import sys
import types
from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple, NoReturn

from sennbench.models import features
from sennbench.models.utils import InputError, translate_import_errors

BYTECODE_VERSION = importlib.util.MAGIC_NUMBER
_UNRENAMED_CLASSES = ("Among", "Count", "FactAt", "Length", "Prefixes", "Rule", "Schema", "Within")
_CLASS_BY_OLD_NAME: dict[str, Any] = {name: getattr(features, name) for name in _UNRENAMED_CLASSES} | {
    "Activity": features.ActivityFeature,
    "Category": features.CategoricalFeature,
    "Changed": features.ChangeIndicatorFeature,
    "Clock": features.TimeOfDayFeature,
    "Duration": features.DurationFeature,
    "Encoding": features.SequenceEncoder,
    "Fact": features.EventFeature,
    "InputError": InputError,
    "Number": features.NumericFeature,
    "Summary": features.TabularEncoder,
    "Tally": features.CountFeature,
    "Weekday": features.WeekdayFeature,
}
_MIGRATED_DATACLASSES = tuple(cls for cls in _CLASS_BY_OLD_NAME.values() if cls is not InputError)
_FIELD_BY_OLD_NAME = {
    "case": "event_case_indices",
    "common": "frequent_count",
    "facts": "features",
    "measure": "feature",
    "measures": "features",
    "of": "source",
    "of_case": "is_case_level",
    "position": "positions",
}
_RETRAIN_HINT = "train the model again with this version of sennbench and Python"


class _ForeignBytecodeError(Exception):
    """The pickle holds bytecode of another Python version."""


class _CodeLocation(NamedTuple):
    qualified_name: str
    line_number: int
    free_variables: tuple[str, ...]


def _import_module(name: str) -> types.ModuleType:
    """Return an empty module for a removed one of sennbench, which cloudpickle may list although no code uses it."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        if not name.startswith("sennbench."):
            raise
        return types.ModuleType(name)


def _import_class(module_name: str, name: str) -> type:
    try:
        namespace = vars(importlib.import_module(module_name))
        # cloudpickle stores only the last part of a nested class's name.
        scopes = [namespace, *(vars(value) for value in namespace.values() if isinstance(value, type))]
        if classes := [scope[name] for scope in scopes if isinstance(scope.get(name), type)]:
            return classes[0]
        cause = f"{module_name} has no such class"
    except Exception as error:  # importing executes the user's module
        cause = f"{type(error).__name__}: {error}"
    fix = f"put the module {module_name} that defines it in the current directory or on PYTHONPATH"
    if module_name == "__main__":
        fix = "load the model in the script that defines that class"
    raise InputError(
        f"the custom model's code was pickled by another Python version, and its class {module_name}:{name} cannot be "
        f"imported instead ({cause}); {fix}, or {_RETRAIN_HINT}"
    )


def _walk_code(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _walk_code(constant)


def _recompile_function(location: _CodeLocation, namespace: dict[str, Any], _: Any, __: Any, closure: Any) -> Any:
    """Build a pickled function from its module's source. Fitted state may hold one: `defaultdict(lambda: 0)`."""
    with contextlib.suppress(Exception):  # generated code has no source, and is usually not part of the fitted state
        module = importlib.import_module(namespace["__name__"])
        codes = _walk_code(compile(inspect.getsource(module), inspect.getfile(module), "exec"))
        key = (location.qualified_name, location.free_variables)
        matches = [code for code in codes if (code.co_qualname, code.co_freevars) == key]
        (match,) = [code for code in matches if len(matches) == 1 or code.co_firstlineno == location.line_number]
        return types.FunctionType(match, vars(module), closure=closure)

    def raise_missing_function(*arguments: Any, **options: Any) -> NoReturn:
        raise InputError(
            f"the custom model's function {namespace.get('__name__')}:{location.qualified_name} was pickled by another "
            f"Python version, and its source was not found; restore the module that defines it, or {_RETRAIN_HINT}"
        )

    raise_missing_function.is_stub = True  # type: ignore[attr-defined]
    return raise_missing_function


def _restore_function(function: Any, state: tuple[dict[str, Any], dict[str, Any]]) -> None:
    """Restore the attributes, the defaults and the closure. The globals stay those of the imported module."""
    attributes, slots = state
    if not hasattr(function, "is_stub"):
        vars(function).update(attributes)
        function.__defaults__ = slots["__defaults__"]
        function.__kwdefaults__ = slots["__kwdefaults__"]
        for cell, stored_cell in zip(function.__closure__ or (), slots["__closure__"] or (), strict=True):
            with contextlib.suppress(ValueError):  # the cell is empty
                cell.cell_contents = stored_cell.cell_contents


# These replace the reconstructors of cloudpickle that have the same names, so that no stored bytecode is loaded.
_SOURCE_RECONSTRUCTORS = {
    "_make_skeleton_class": lambda _, name, bases, attributes, *rest: _import_class(attributes["__module__"], name),
    "_make_skeleton_enum": lambda _, name, qualified_name, members, module, *rest: _import_class(module, name),
    "_class_setstate": lambda cls, state: None,
    "_make_function": _recompile_function,
    "_function_setstate": _restore_function,
    "dynamic_subimport": lambda name, namespace: importlib.import_module(name),
}


class _MigratingUnpickler(pickle._Unpickler):  # only the Python implementation lets a subclass intercept BUILD
    def __init__(self, payload: bytes, uses_source: bool) -> None:
        super().__init__(io.BytesIO(payload))
        self.uses_source = uses_source

    def find_class(self, module: str, name: str) -> Any:
        if module.startswith(("sennbench.models.core.", "sennbench.models.facts.")) and name in _CLASS_BY_OLD_NAME:
            return _CLASS_BY_OLD_NAME[name]
        if module == "dataclasses" and not hasattr(dataclasses, name):
            return object  # a removed sentinel type, which only the discarded state of a foreign dataclass holds
        original = super().find_class(module, name)
        if not module.startswith("cloudpickle."):
            return original
        if name == "_builtin_type":
            return lambda type_name: self._make_code if type_name == "CodeType" else original(type_name)
        if name == "subimport":
            return _import_module
        return _SOURCE_RECONSTRUCTORS.get(name, original) if self.uses_source else original

    def _make_code(self, *arguments: Any) -> types.CodeType | _CodeLocation:
        """Take the arguments of `types.CodeType`, whose order is the same from Python 3.11."""
        if self.uses_source:
            return _CodeLocation(arguments[12], arguments[13], arguments[16])
        # Format 2 does not record the Python version. Every code object has a RESUME instruction, and of Python 3.11
        # to 3.15 only the last has both this opcode for it and an inline cache after it.
        opcodes = arguments[6][::2]
        if sys.version_info[:2] != (3, 15) or bytes([dis.opmap["RESUME"], dis.opmap["CACHE"]]) not in opcodes:
            raise _ForeignBytecodeError
        return types.CodeType(*arguments)

    def _build_instance(self: Any) -> None:
        """Rename the fields and drop the cached properties, before the instance can be hashed as a dictionary key."""
        instance, state = self.stack[-2:]
        if isinstance(instance, _MIGRATED_DATACLASSES):
            # Fields precede cached properties, and must win: Summary has the field `measures` and caches `facts`.
            state = {_FIELD_BY_OLD_NAME.get(name, name): value for name, value in reversed(state.items())}
            if type(instance) in _MIGRATED_DATACLASSES:  # a user's subclass may have further attributes
                state = {field.name: state[field.name] for field in dataclasses.fields(instance)}
            self.stack[-1] = state
        self.load_build()

    dispatch: ClassVar = pickle._Unpickler.dispatch | {pickle.BUILD[0]: _build_instance}


def load_pickle(payload: bytes, bytecode_version: bytes | None) -> Any:
    """Unpickle `payload`, which executes code. `bytecode_version` is its writer's, or None for format 2."""
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        with translate_import_errors():
            if bytecode_version == BYTECODE_VERSION:
                return pickle.loads(payload)
            if bytecode_version is None:
                with contextlib.suppress(_ForeignBytecodeError):
                    return _MigratingUnpickler(payload, uses_source=False).load()
            return _MigratingUnpickler(payload, uses_source=True).load()
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"the custom model cannot be unpickled ({type(error).__name__}: {error}); install the modules and library "
            f"versions that it was trained with, or {_RETRAIN_HINT}"
        ) from error
