"""Tells the host which test is running and how it fails, where the script is pytest."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from .recorder import Recorder


class CapturedTests:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> Any:
        self.begin_test(item.nodeid)
        yield
        self.begin_test("")

    def begin_test(self, test: str) -> None:
        self.recorder.reporter.begin_test(test)

    def note_failure(self, call: Any, report: Any) -> None:
        if report.failed and call.excinfo:
            self.recorder.reporter.note_error(call.excinfo.value)


class UnderCheck(CapturedTests):
    """The hooks for `tritonfuzz check -m pytest`."""

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any, args: list[str]) -> None:
        """Launches in xdist's workers would go unseen, so the tests run in this process."""
        if getattr(early_config.known_args_namespace, "numprocesses", None):
            args += ["-n", "0"]

    def pytest_exception_interact(self, node: Any, call: Any) -> None:
        """A file that cannot be imported counts as a test that fails."""
        if isinstance(node, pytest.Collector) and call.excinfo:
            error = call.excinfo.value
            self.begin_test(node.nodeid)
            self.recorder.reporter.note_error(error.__cause__ or error)
            self.begin_test("")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: Any) -> Any:
        self.note_failure(call, (yield).get_result())
