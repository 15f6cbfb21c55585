"""A user's class or object: importing it by name, and sending it to a worker process."""

import contextlib
import hashlib
import inspect
import os
import pickle
import pkgutil
import sys
import sysconfig
from types import ModuleType
from typing import Any

lazy import cloudpickle
lazy import joblib

from sennbench.models.utils import ParameterError


def import_plugin(parameter: str, path: str) -> Any:
    """Return the object "module:Name", also from the current directory. `parameter` names it in errors."""
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        return pkgutil.resolve_name(path)
    except Exception as error:
        raise ParameterError(parameter, path, f"cannot be imported: {type(error).__name__}: {error}") from None


def _find_user_module(plugin: Any) -> ModuleType | None:
    """Return the plugin's module, unless that is an installed library or was itself unpickled by value."""
    module = sys.modules.get((plugin if inspect.isclass(plugin) else type(plugin)).__module__)
    library_paths = tuple(sysconfig.get_path(name) for name in ("purelib", "platlib", "stdlib"))
    return None if (getattr(module, "__file__", None) or "").startswith(library_paths) else module


def pickle_by_value(plugin: Any) -> bytes:
    """Return a pickle that includes the plugin's code, so that it loads where its module is missing."""
    with contextlib.ExitStack() as cleanup:
        if module := _find_user_module(plugin):
            cloudpickle.register_pickle_by_value(module)
            cleanup.callback(cloudpickle.unregister_pickle_by_value, module)
        return cloudpickle.dumps(plugin)


def pack_plugin(plugin: Any, parameter: str, name: str) -> bytes:
    """Pickle `plugin` for a worker, with the paths on which the modules that it imports are found."""
    try:
        return pickle.dumps(([os.path.abspath(path) for path in sys.path], pickle_by_value(plugin)))
    except (TypeError, pickle.PicklingError) as error:
        problem = f"cannot be sent to a worker ({error}); create that object when it is used"
        raise ParameterError(parameter, name, problem) from None


def unpack_plugin(packed: bytes) -> Any:
    paths, pickled = pickle.loads(packed)
    sys.path += [path for path in paths if path not in sys.path]
    return pickle.loads(pickled)


def compute_plugin_version(plugin: Any, packed: bytes) -> str:
    """Return a hash of the plugin's module source and parameters, so that an edit invalidates its cached results."""
    try:
        source = inspect.getsource(module) if (module := _find_user_module(plugin)) else ""
        identity = source + ("" if inspect.isclass(plugin) else joblib.hash(plugin))
    except OSError, TypeError, pickle.PicklingError:  # defined at an interactive prompt
        identity = packed.hex()
    return hashlib.sha256(identity.encode()).hexdigest()[:16]
