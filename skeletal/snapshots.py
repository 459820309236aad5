"""The source of a user's component with the local modules that it imports, and a hash of what can affect it."""

import ast
import hashlib
import importlib.machinery
import importlib.util
import re
import sys
import tokenize
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from skeletal.errors import SkeloptError

_REFERENCE = re.compile(r"(.+\.py|[^\W\d]\w*(?:\.\w+)*):([^\W\d]\w*)")
OWN_PACKAGES = ("orchestrator", "search_spaces", "skeletal")
LOOKS_UP_BY_NAME = {"globals", "locals", "vars", "eval", "exec", "modules", "__subclasses__"}
Definition = ast.FunctionDef | ast.ClassDef


@dataclass(frozen=True)
class Component:
    reference: str
    name: str
    module: str
    root: str
    main: str | None  # the file, if it was named as one
    sources: dict[str, str]  # by path under `root`; empty for an installed library
    digest: str


def split_reference(text: str) -> tuple[str, str] | None:
    found = _REFERENCE.fullmatch(text.strip())
    return (found[1], found[2]) if found else None


def _parse(path: Path) -> tuple[str, ast.Module]:
    try:
        with tokenize.open(path) as file:
            text = file.read()
        return text, ast.parse(text)
    except OSError as error:
        raise SkeloptError(f"{path} cannot be read: {error.strerror}.") from None
    except (SyntaxError, ValueError) as error:
        raise SkeloptError(f"{path} is not valid Python: {error}.") from None


def _files_of(module: list[str], root: Path) -> Iterator[Path]:
    """What importing a module runs, as far as that lies under `root`."""
    for depth in range(1, len(module) + 1) if module and module[0] not in OWN_PACKAGES else ():
        place = root.joinpath(*module[:depth])
        yield from (path for path in (place / "__init__.py", place.with_name(f"{place.name}.py")) if path.is_file())


def _imported(tree: ast.Module, path: Path, root: Path) -> Iterator[Path]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _files_of(alias.name.split("."), root)
        elif isinstance(node, ast.ImportFrom):
            package = list(path.relative_to(root).parts[: -node.level]) if node.level else []
            for alias in node.names:
                yield from _files_of([*package, *filter(None, (node.module or "").split(".")), alias.name], root)


def _mentions(node: ast.AST) -> set[str]:
    """Names, attributes and words in quotes: anything that could refer to a definition."""
    values = (getattr(part, key, None) for part in ast.walk(node) for key in ("id", "attr", "value", "name"))
    return {value for value in values if isinstance(value, str)}


def _essence(trees: list[ast.Module], name: str) -> list[str]:
    """The statements without comments or layout, and without the definitions that nothing on the way uses."""
    statements = [
        node
        for tree in trees
        for node in tree.body
        if not (isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'")
    ]
    waiting = [node for node in statements if isinstance(node, Definition) and not node.decorator_list]
    used = {name}.union(*(_mentions(node) for node in statements if node not in waiting))
    while reached := [node for node in waiting if node.name in used or used & LOOKS_UP_BY_NAME]:
        used = used.union(*map(_mentions, reached))
        waiting = [node for node in waiting if node not in reached]
    return [ast.unparse(node) for node in statements if node not in waiting]


def _locate(module: str, beside: Path) -> tuple[Path, bool]:
    """The folder that holds a module's top package, and whether it is an installed library's."""
    top = module.partition(".")[0]
    path = [str(beside.absolute()), *(entry for entry in sys.path if "skelopt-code-" not in entry)]
    spec = importlib.machinery.PathFinder.find_spec(top, path) or (
        top not in sys.modules and importlib.util.find_spec(top)
    )
    if not spec:
        raise SkeloptError(f"There is no module '{top}', here or installed. Name a file as {top}.py:Name.")
    root = Path(next(iter(spec.submodule_search_locations or ()), spec.origin or "")).parent
    return root, top in OWN_PACKAGES or root.name in ("site-packages", "dist-packages")


def take_snapshot(text: str, beside: Path) -> Component:
    if not (parts := split_reference(text)):
        raise SkeloptError(f"'{text}' is neither my_file.py:Name nor package.module:Name.")
    (module, name), main, library = parts, None, False
    if module.endswith(".py"):
        path = (beside / Path(module).expanduser()).resolve()
        root, main, module, waiting = path.parent, path.name, str(path), [path]
    else:
        root, library = _locate(module, beside)
        waiting = list(_files_of(module.split("."), root))
    found: dict[Path, tuple[str, ast.Module]] = {}
    while waiting:
        if (path := waiting.pop()) not in found:
            found[path] = _parse(path)
            # A library's own modules count, and not those of the others that lie beside it.
            inside = (one for one in _imported(found[path][1], path, root))
            waiting += [one for one in inside if not library or one.is_relative_to(root / module.partition(".")[0])]
    essence = _essence([found[path][1] for path in sorted(found, key=lambda path: (path.name != main, path))], name)
    digest = hashlib.sha256(repr([name, "" if main else module, essence]).encode()).hexdigest()[:20]
    sources = {} if library else {path.relative_to(root).as_posix(): text for path, (text, _) in found.items()}
    return Component(f"{module}:{name}", name, module, str(root), main, sources, digest)
