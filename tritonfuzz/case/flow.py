"""What a kernel's syntax alone says of where values come from, and of which memory it may change."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .case import Case
from .program import Program, site_of, walk
from .syntax import reads, writes

_WRITES = ("store", "atomic_", "scatter", "inline_asm", "to_global", "warp_specialize")
_READS = ("load", "atomic_", "gather", "inline_asm", "extern", "to_shared", "warp_specialize")
_ASSIGNMENTS = ast.Assign | ast.AugAssign | ast.AnnAssign


def called_name(call: ast.Call) -> str:
    """The last part of the callee's name, such as `load` for `tl.load`."""
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def may_be_written(case: Case) -> set[str]:
    """The buffers whose pointers flow, through any assignments, into a store or a call of a helper."""
    # A pointer that is made from a number may point anywhere.
    return set(case.launch.buffers) if "pointer_type" in case.program.text else _given_to(case, _WRITES)


def may_be_read(case: Case) -> set[str]:
    """The buffers whose pointers flow into a load, an atomic or a helper, and those that tables point to."""
    tabled = {entry.of for entries in case.launch.tables.values() for entry in entries}
    return _given_to(case, _READS) | tabled


def _given_to(case: Case, accesses: Sequence[str]) -> set[str]:
    program, names = case.program, set[str]()
    helpers = {node.name for node in program.nodes if isinstance(node, ast.FunctionDef)}
    nodes = list(walk(program.kernel))
    for call in (node for node in nodes if isinstance(node, ast.Call)):
        name = called_name(call)
        if name in helpers or any(word in name for word in accesses):
            names.update(*map(_sources, ast.iter_child_nodes(call)))
    assignments = [node for node in nodes if isinstance(node, _ASSIGNMENTS)]
    while found := set().union(*(_sources(node) for node in assignments if writes(node) & names)) - names:
        names |= found
    names |= {alias.of for alias in case.launch.aliases.values() if alias.name in names}
    named = {*program.parameters, *(alias.of for alias in case.launch.aliases.values())}
    names |= case.launch.buffers.keys() - named
    return names & case.launch.buffers.keys()


def _sources(node: ast.AST) -> set[str]:
    """The names in a node, except those under a load, which yields a value and not an address."""
    if isinstance(node, ast.Name):
        return {node.id}
    if isinstance(node, ast.Call) and called_name(node) == "load":
        return set()
    return set().union(*map(_sources, ast.iter_child_nodes(node)))


def reaching(program: Program, name: str, at: ast.AST) -> list[ast.stmt]:
    """The statements that may have given a variable the value that it has at a node.

    A `for` stands for its own counter, and the function for a parameter or a global.
    """
    found: list[ast.stmt] = []
    inner = program.statement_of(site_of(at))
    for outer in program.ancestors(site_of(inner)):
        assert isinstance(outer, ast.stmt)
        block = next(b for b in (getattr(outer, f, []) for f in ("body", "orelse")) if inner in b)
        for statement in reversed(block[: block.index(inner)]):
            found += _assigning(statement, name)
            if isinstance(statement, _ASSIGNMENTS) and name in writes(statement):
                return list(dict.fromkeys(found))
        if isinstance(outer, ast.FunctionDef) or (
            isinstance(outer, ast.For) and name in writes(outer.target)
        ):
            return list(dict.fromkeys([*found, outer]))
        if isinstance(outer, ast.For | ast.While):
            found += _assigning(outer, name)
        inner = outer
    return found


def _assigning(root: ast.stmt, name: str) -> Iterator[ast.stmt]:
    for node in walk(root):
        if isinstance(node, ast.For | ast.While | ast.If):
            head = node.target if isinstance(node, ast.For) else node.test
            if name in writes(head):
                yield node
        elif isinstance(node, _ASSIGNMENTS | ast.Expr) and name in writes(node):
            yield node


def definition(program: Program, node: ast.expr, use: ast.expr | None = None) -> ast.expr:
    """Looks through variables, for as long as one has a single definition that would give the same at `use`,
    which is by default the node itself."""
    use = use or node
    while isinstance(node, ast.Name):
        sources = reaching(program, node.id, node)
        value = assigned_value(sources[0], node.id) if len(sources) == 1 else None
        if not (value and all(_is_unchanged(program, name, sources[0], use) for name in reads(value))):
            break
        node = value
    return node


def assigned_value(statement: ast.stmt, name: str) -> ast.expr | None:
    """The expression that a plain assignment gives to a variable, alone or as one of a tuple."""
    match statement:
        case ast.Assign([ast.Name(target)], value) | ast.AnnAssign(ast.Name(target), _, value) if (
            target == name
        ):
            return value
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
            pairs = zip(targets, values, strict=True)
            return next((value for target, value in pairs if getattr(target, "id", None) == name), None)
    return None


def _is_unchanged(program: Program, name: str, source: ast.stmt, use: ast.expr) -> bool:
    before, after = (reaching(program, name, at) for at in (source, use))
    if len(before) <= 1:
        return before == after
    # A variable that a loop carries has the same definitions all through the loop, though not one value.
    blocks = (getattr(next(program.ancestors(site_of(source))), f, []) for f in ("body", "orelse"))
    block, user = next(b for b in blocks if source in b), program.statement_of(site_of(use))
    return user in block and name not in writes(*block[block.index(source) : block.index(user)])


@dataclass(frozen=True)
class Induction:
    """A variable that each trip of a loop moves by the same amount."""

    statement: ast.stmt
    step: ast.expr
    """For a block pointer, the offsets by which it advances."""
    sign: int = 1


def inductions(loop: ast.For | ast.While) -> dict[str, Induction]:
    changing, found = writes(loop), {}
    for statement in loop.body:
        match statement:
            case ast.AugAssign(ast.Name(name), ast.Add() | ast.Sub() as op, step):
                sign = -1 if isinstance(op, ast.Sub) else 1
            case ast.Assign(
                [ast.Name(name)], ast.BinOp(ast.Name(old), ast.Add() | ast.Sub() as op, step)
            ) if old == name:
                sign = -1 if isinstance(op, ast.Sub) else 1
            case ast.Assign(
                [ast.Name(name)],
                ast.Call(ast.Attribute(_, "advance"), [ast.Name(old), step])
                | ast.Call(ast.Attribute(ast.Name(old), "advance"), [step]),
            ) if old == name:
                sign = 1
            case _:
                continue
        if is_invariant(step, changing) and list(_assigning(loop, name)) == [statement]:
            found[name] = Induction(statement, step, sign)
    return found


def is_invariant(node: ast.expr, changing: set[str]) -> bool:
    """Whether it is plain arithmetic on variables other than those that are `changing`."""
    calls = {called_name(each) for each in walk(node) if isinstance(each, ast.Call)}
    return not reads(node) & changing and calls <= {"num_programs", "program_id", "cdiv", "to", "cast"}
