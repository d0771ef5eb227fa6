"""Translates statements and functions to Gluon, so that a variable has one layout wherever paths meet."""

from __future__ import annotations

import ast
import re
from collections.abc import Container, Iterator, Sequence

from ...case import Language, dtypes, site_of
from ...case.program import walk
from ...case.syntax import changed, reads, writes
from ...layouts import AUTO, Layout
from ...reference import Tile
from .expressions import ExpressionTranslator
from .formulas import remember
from .terms import INFERRED, FunctionFrame, Placement, Term, Untranslatable, holds_tensor

_DEEPEST = 6
"""Helpers that call each other more deeply are taken to be recursive."""

Placements = dict[str, Placement]


class FunctionTranslator(ExpressionTranslator):
    _depth = 0

    def function(
        self, definition: ast.FunctionDef, name: str, scope: Placements, prologue: Sequence[str] = ()
    ) -> Placement:
        """Writes the function under that name for arguments so placed, and returns its result's placement."""
        if self._depth > _DEEPEST:
            raise Untranslatable("helpers call each other without end")
        is_apart = self.frame.is_apart or "noinline=True" in ast.unparse(definition.decorator_list[0])
        outer = self.frame
        self.frame = FunctionFrame(definition, scope, prologue=list(prologue), is_apart=is_apart)
        self._depth += 1
        lines = _without_unread(self._block(definition.body), self.frame.formulas)
        self._depth -= 1
        frame, self.frame = self.frame, outer
        header = ast.unparse(changed(definition, name=name, body=[]))
        self.functions[name] = "\n".join([header, *_indented([*frame.prologue, *lines])])
        return frame.returned[0] if frame.returned else None

    def invoke(self, definition: ast.FunctionDef, node: ast.Call) -> Term:
        """Each call gets a copy of the helper, since the layouts within depend on those of the arguments."""
        parameters = [parameter.arg for parameter in definition.args.args]
        if any(isinstance(each, ast.Starred) for each in node.args):
            raise Untranslatable("a helper's arguments are unpacked")
        positional = [self.term(each) for each in node.args]
        named = {str(each.arg): self.term(each.value) for each in node.keywords}
        decorators = [ast.unparse(each) for each in definition.decorator_list]
        if not any(each.startswith(Language.TL.decorator) for each in decorators):
            return Term(_call(definition.name, positional, named), self.unknown(self.analysis.type_of(node)))
        terms, settle = dict(zip(parameters, positional, strict=False)) | named, []
        # Only an inlined helper may take a tensor in `AutoLayout`. One that returns early may stay a call.
        returns = [each for each in walk(definition) if isinstance(each, ast.Return)]
        is_inlined = decorators == [Language.TL.decorator] and returns in ([], definition.body[-1:])
        for index, x in enumerate(positional if is_inlined else ()):
            if self._may_lose(x.placement):
                positional[index], parameter = self.converted(x, AUTO), parameters[index]
                settle.append(f"{parameter} = {self.converted(Term(parameter, AUTO), x.layout).text}")
        name, scope = self.k.name(f"{definition.name}_"), {key: x.placement for key, x in terms.items()}
        return Term(_call(name, positional, named), self.function(definition, name, scope, settle))

    def _block(self, statements: list[ast.stmt]) -> list[str]:
        return [line for each in statements if self.analysis.visited(each) for line in self._statement(each)]

    def _statement(self, node: ast.stmt) -> list[str]:
        match node:
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                x = self._assigned(target, value)
                annotation = f": {ast.unparse(node.annotation)}" if isinstance(node, ast.AnnAssign) else ""
                return [f"{ast.unparse(target)}{annotation} = {x.text}"]
            case ast.AugAssign(ast.Name() as target, op, value):
                return [self._updated(target, op, value)]
            case ast.Expr(value):
                return [self.term(value).text]
            case ast.Return(ast.expr() as value):
                return [f"return {self._result(node, value)}"]
            case ast.If():
                return self._branch(node)
            case ast.For() | ast.While():
                return self._loop(node)
            case ast.Assert(test):
                return [ast.unparse(changed(node, test=ast.Name(self.term(test).text)))]
            case ast.Pass() | ast.Return():
                return [ast.unparse(node)]
        raise Untranslatable(f"the translation does not know {type(node).__name__}")

    def _assigned(self, target: ast.expr, value: ast.expr) -> Term:
        earlier = self.frame.scope.get(target.id) if isinstance(target, ast.Name) else None
        tile = self.analysis.tile(value)
        keeps = isinstance(earlier, Layout) and tile and tile.shape and self.k.space.fits(earlier, tile.shape)
        x = self.term(value, earlier if keeps and isinstance(earlier, Layout) else None)
        if isinstance(target, ast.Name) and self.is_tensor(value):
            remember(target.id, value, self.frame, self.analysis)
        self._bind(target, x.placement)
        return x

    def _bind(self, target: ast.expr, placement: Placement) -> None:
        if isinstance(target, ast.Name):
            self.frame.scope[target.id] = placement
        elif isinstance(target, ast.Tuple | ast.List):
            for index, each in enumerate(target.elts):
                self._bind(each, placement[index] if isinstance(placement, tuple) else None)

    def _updated(self, target: ast.Name, op: ast.operator, value: ast.expr) -> str:
        done, layout = self.agreeing([target, value], None)
        left, right = (done.get(each) or self.term(each) for each in (target, value))
        if not layout and holds_tensor((left.placement, right.placement)):
            raise Untranslatable("a tuple of tensors is extended")
        self.frame.scope[target.id] = layout
        if left.text == target.id:
            return ast.unparse(ast.AugAssign(target, op, ast.Name(right.text)))
        return f"{target.id} = {ast.unparse(ast.BinOp(ast.Name(left.text), op, ast.Name(right.text)))}"

    def _result(self, node: ast.Return, value: ast.expr) -> str:
        """The first of several returns chooses layouts that the others can name."""
        frame = self.frame
        if not frame.returned and node is frame.definition.body[-1]:
            x = self.term(value)
            frame.returned.append(x.placement)
            return x.text
        items = value.elts if isinstance(value, ast.Tuple) else [value]
        if not frame.returned:
            drawn = [self.k.layout(self.tile(each).shape) if self.is_tensor(each) else None for each in items]
            frame.returned.append(tuple(drawn) if isinstance(value, ast.Tuple) else drawn[0])
        first = frame.returned[0]
        wanted = first if isinstance(first, tuple) and isinstance(value, ast.Tuple) else (first,)
        terms = [
            self.placed(each, layout) if isinstance(layout, Layout) else self.term(each)
            for each, layout in zip(items, wanted, strict=True)
        ]
        if any(holds_tensor(x.placement) and x.placement != p for x, p in zip(terms, wanted, strict=True)):
            raise Untranslatable("a tuple of tensors is returned in several places")
        return f"({''.join(f'{x.text}, ' for x in terms)})" if isinstance(value, ast.Tuple) else terms[0].text

    def _branch(self, node: ast.If) -> list[str]:
        if self.analysis.const(node.test) is not None:
            return self._block([*node.body, *node.orelse])
        before, test = self._name_layouts(node), self.term(node.test).text
        outer, formulas = dict(self.frame.scope), dict(self.frame.formulas)
        arms = []
        for body in (node.body, node.orelse):
            self.frame.scope, self.frame.formulas = dict(outer), dict(formulas)
            arms.append(
                (self._block(body), self.frame.scope, bool(body) and isinstance(body[-1], ast.Return))
            )
        after = self._types_after(node)
        both = {name: arms[0][1][name] for name in arms[0][1] if name in arms[1][1] and name not in outer}
        merged = outer | {name: self._nameable(each, after.get(name)) for name, each in both.items()}
        loosen, settle = self._left_to_compiler(node, node.test, outer)
        for lines, scope, returns in arms:
            self.frame.scope = scope
            lines += [] if returns else self._restored(merged, after)
        self.frame.scope, self.frame.formulas = merged, formulas
        first, second = ([*settle, *lines, *loosen] for lines, _, _ in arms)
        otherwise = ["else:", *_indented(second)] if second else []
        return [*before, *loosen, f"if {test}:", *_indented(first), *otherwise, *settle]

    def _loop(self, node: ast.For | ast.While) -> list[str]:
        frame, before = self.frame, self._name_layouts(node)
        outer, formulas, counters = dict(frame.scope), dict(frame.formulas), list(frame.counters)
        unrolled = False
        if isinstance(node, ast.While):
            header = f"while {self.term(node.test).text}:"
        else:
            counter = ast.unparse(node.target)
            header = f"for {counter} in {self.term(node.iter).text}:"
            unrolled = getattr(self.analysis.calls.get(site_of(node.iter)), "name", "") == "static_range"
            frame.scope[counter] = None
            if counter not in frame.rebound and self.analysis.scope(node.body[0]).get(counter) == Tile(
                dtypes.int32, ()
            ):
                frame.counters.append(counter)
        lines = self._block(node.body) + list(self._restored(outer, self.analysis.scope(node)))
        frame.scope, frame.formulas, frame.counters = frame.scope if unrolled else outer, formulas, counters
        loosen, settle = self._left_to_compiler(
            node, node.test if isinstance(node, ast.While) else node.iter, outer
        )
        return [*before, *loosen, header, *_indented([*settle, *lines, *loosen]), *settle]

    def _left_to_compiler(
        self, node: ast.stmt, header: ast.expr, scope: Placements
    ) -> tuple[list[str], list[str]]:
        """Lets some of the variables that a loop or a branch assigns cross its edges in `AutoLayout`.

        Returns the statements that take their layouts away, and those that give them back.
        """
        if any(isinstance(part, ast.Return) for part in walk(node)):
            return [], []
        # Triton often fails to infer what a `while` loop carries.
        if isinstance(node, ast.While) and not self.seldom("route.auto_across_while"):
            return [], []
        carried, loosen, settle = writes(node) - reads(header), [], []
        for name, layout in scope.items():
            if name in carried and self._may_lose(layout):
                assert isinstance(layout, Layout)
                loosen.append(f"{name} = {self.converted(Term(name, layout), AUTO).text}")
                settle.append(f"{name} = {self.converted(Term(name, AUTO), layout).text}")
        return loosen, settle

    def _may_lose(self, placement: Placement) -> bool:
        is_named = isinstance(placement, Layout) and bool(placement.tile)
        return is_named and self.sometimes("route.auto_across_blocks", 0.35)

    def _types_after(self, node: ast.If) -> dict[str, object]:
        """The types of the variables after a branch. A variable that no later statement sees has none."""
        block = next(
            body
            for _, body in ast.iter_fields(next(self.program.ancestors(site_of(node))))
            if isinstance(body, list) and node in body
        )
        later = block[block.index(node) + 1 :]
        return self.analysis.scope(node) | (self.analysis.scope(later[0]) if later else {})

    def _name_layouts(self, node: ast.stmt) -> list[str]:
        """Moves the variables that a loop or a branch assigns into layouts to which they can be restored."""
        types, assigned = self.analysis.scope(node), writes(node)
        scope = self.frame.scope
        return list(
            self._restored(
                {name: self._nameable(scope[name], types.get(name)) for name in scope if name in assigned},
                types,
            )
        )

    def _nameable(self, placement: Placement, tile: object) -> Placement:
        if isinstance(placement, Layout) and placement.kind == INFERRED and isinstance(tile, Tile):
            return self.k.layout(tile.shape)
        return placement

    def _restored(self, wanted: Placements, types: dict[str, object]) -> Iterator[str]:
        for name, placement in wanted.items():
            now, tile = self.frame.scope[name], types.get(name)
            if now == placement or not holds_tensor((now, placement)):
                continue
            if not isinstance(placement, Layout) or not isinstance(tile, Tile):
                raise Untranslatable(f"{name} has no one layout")
            yield f"{name} = {self.moved(Term(name, now, tile), placement).text}"
            self.frame.scope[name] = placement


def _call(function: str, positional: list[Term], named: dict[str, Term]) -> str:
    given = [*(x.text for x in positional), *(f"{key}={x.text}" for key, x in named.items())]
    return f"{function}({', '.join(given)})"


def _without_unread(lines: list[str], formulas: Container[str]) -> list[str]:
    """Drops the definitions of the formulas that every use has written out anew."""
    kept: list[str] = []
    read: set[str] = set()
    for line in reversed(lines):
        if (name := line.partition(" = ")[0]) not in formulas or name in read:
            kept.append(line)
            read.update(re.findall(r"\w+", line))
    return kept[::-1]


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines or ["pass"]]
