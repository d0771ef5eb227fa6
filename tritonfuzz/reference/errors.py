"""Why the reference gives a case no meaning."""

from ..case import Program, Site


class Unevaluable(Exception):
    site: Site | None = None
    """The innermost statement at fault."""
    line: int | None = None
    source: str = ""

    def locate(self, program: Program) -> None:
        if self.site is not None:
            self.line = program.line_of(self.site)
            self.source = program.text.splitlines()[self.line - 1].strip()

    def __str__(self) -> str:
        reason = super().__str__()
        return reason if self.line is None else f"{reason} (line {self.line}: {self.source})"


class Invalid(Unevaluable):
    """The kernel has undefined behaviour on this launch."""


class Rejected(Unevaluable):
    """Triton's front end would refuse the kernel."""


class Unknown(Unevaluable):
    """The kernel uses something that the reference has not been taught."""


def require(condition: object, reason: str) -> None:
    if not condition:
        raise Rejected(reason)
