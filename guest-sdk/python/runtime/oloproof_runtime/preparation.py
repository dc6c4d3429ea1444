"""What the host asks before any case runs."""

import ast
import importlib.util
import json
import marshal
from collections.abc import Iterator

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports.preparation import Compiled, Declared

from oloproof.evaluators import EvaluatorDeclaration
from oloproof.systems import SystemDeclaration

from . import explanations, packages, project, snapshots
from .text import sendable

# The flags of a `.pyc` file that is taken on trust (PEP 552). The host keeps it current.
UNCHECKED_HASH = (1).to_bytes(4, "little")


class Preparation(exports.Preparation):
    def compile(self, source: bytes) -> Compiled:
        try:
            tree = ast.parse(source)
            # Importing puts in the real file name.
            code = compile(tree, "module", "exec", dont_inherit=True)
        except SyntaxError, ValueError, RecursionError, MemoryError:
            return Compiled(None, [])
        header = importlib.util.MAGIC_NUMBER + UNCHECKED_HASH + importlib.util.source_hash(source)
        return Compiled(header + marshal.dumps(code), sorted(map(sendable, set(_imports(tree)))))

    def load(self) -> Declared:
        snapshots.thaw()
        try:
            system = project.declaration(SystemDeclaration)
            judge = project.declaration(EvaluatorDeclaration)
            limits = judge.score_range if judge else None
            return Declared(
                name=sendable(str(system.name)) if system and system.name else None,
                version=sendable(str(system.version)) if system and system.version else None,
                timeout_s=float(system.timeout_s) if system and system.timeout_s else None,
                value_type=str(judge.value_type) if judge and judge.value_type else None,
                score_range=(float(limits[0]), float(limits[1])) if limits else None,
            )
        except BaseException as error:  # noqa: BLE001 - left alone, it would be a trap
            report = f"{explanations.summary(error)}\n{explanations.traceback_of(error)}"
        raise Err(sendable(report))

    def warm_up(self, settings: str) -> bool:
        packages.warm_up(json.loads(settings))
        return snapshots.freeze()

    def freeze(self) -> bool:
        return snapshots.freeze()


def _imports(tree: ast.AST) -> Iterator[str]:
    waiting = [tree]
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.If) and _tests_for_main(node.test):
            waiting += node.orelse
            continue
        waiting += ast.iter_child_nodes(node)
        match node:
            case ast.Import(names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module, names, level):
                # A name may be a submodule.
                prefix = "." * level + (f"{module}." if module else "")
                yield from (prefix + alias.name for alias in names)
            case ast.Call(
                ast.Name("__import__" | "import_module") | ast.Attribute(attr="import_module"),
                [ast.Constant(str(name)), *_],
            ):
                yield name


def _tests_for_main(test: ast.expr) -> bool:
    match test:
        case ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")]):
            return True
    return False
