"""Users' own code, named `my_file.py:Name` or `package.module:Name`.

The driver takes a snapshot of its source when a sweep starts. That snapshot is what is hashed, what travels to
the workers and what runs, so editing a file during a sweep changes nothing in it.
"""

import atexit
import importlib
import importlib.util
import shutil
import sys
import tempfile
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from skeletal.errors import SkeloptError, suggest
from skeletal.snapshots import Component, split_reference, take_snapshot

__all__ = ["Component", "blaming", "digest", "install", "install_all", "installed", "is_reference", "load", "refresh"]
_installed: dict[str, tuple[Component, Any]] = {}
_folders: dict[str, str] = {}  # where a snapshot lies: where it was taken


def is_reference(text: object) -> bool:
    return isinstance(text, str) and split_reference(text) is not None


@contextmanager
def blaming(what: str) -> Iterator[None]:
    """Turns an exception in users' code into a message with their file and line."""
    try:
        yield
    except SkeloptError:
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [(frame, copy) for frame in frames for copy in _folders if frame.filename.startswith(copy)]
        where = "".join(f" ({f.filename.replace(copy, _folders[copy])}, line {f.lineno})" for f, copy in own[-1:])
        raise SkeloptError(f"{what} raised {type(error).__name__}{where}: {error}") from error


def _import(component: Component) -> Any:
    if not component.sources:  # an installed library
        return importlib.import_module(component.module)
    folder = tempfile.mkdtemp(prefix="skelopt-code-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    _folders[folder] = component.root
    for name, text in component.sources.items():
        (Path(folder) / name).parent.mkdir(parents=True, exist_ok=True)
        (Path(folder) / name).write_text(text, encoding="utf-8")
    # Helpers are imported afresh, under their own names. The main file gets a new one, so it can shadow nothing.
    tops = {Path(name).parts[0].removesuffix(".py") for name in component.sources if name != component.main}
    for name in [name for name in sys.modules if name.partition(".")[0] in tops]:
        del sys.modules[name]
    sys.path.insert(0, folder)
    try:
        if not component.main:
            return importlib.import_module(component.module)
        spec = importlib.util.spec_from_file_location(f"skelopt_user_{component.digest}", Path(folder) / component.main)
        assert spec and spec.loader
        sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module
    finally:
        sys.path.append(sys.path.pop(sys.path.index(folder)))  # for imports inside functions


def install(component: Component) -> None:
    if component.reference in _installed and _installed[component.reference][0] == component:
        return
    with blaming(f"Importing {component.reference}"):
        module = _import(component)
    if not callable(found := getattr(module, component.name, None)):
        own = [name for name, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
        raise SkeloptError(f"{component.reference}: no class or function has that name. {suggest(component.name, own)}")
    _installed[component.reference] = component, found


def install_all(components: Iterable[Component]) -> None:
    for component in components:
        install(component)


def refresh(text: str, beside: Path = Path()) -> str:
    """Installs the code as it is now. Returns its reference, with a file's path made absolute."""
    component = take_snapshot(text, beside)
    install(component)
    return component.reference


def _entry(reference: str) -> tuple[Component, Any]:
    return _installed[reference if reference in _installed else refresh(reference)]


def load(reference: str) -> Any:
    return _entry(reference)[1]


def digest(reference: str) -> str:
    return _entry(reference)[0].digest


def installed(references: Iterable[str | None] | None = None) -> list[Component]:
    """The snapshots behind those of the references that are users' code; by default, all."""
    wanted = _installed if references is None else references
    return [_entry(reference)[0] for reference in wanted if reference and is_reference(reference)]
