"""A campaign's folder as one self-contained HTML page."""

from .render import write_page

__all__ = ["write_page"]
