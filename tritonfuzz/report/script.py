"""A case as a standalone script that prints PASS or FAIL, and exits with 0, 1 or 2."""

from ..executors import executor_class
from ..mutations import Variant
from ..reference import Evaluation, evaluate
from ..triage import Finding
from ..triage.shipped import ShippedBug
from .rendering import render
from .setting import Setting

_SHIPPED_HEADING = """
{% block title %}{{ bug.title }}{% endblock %}
{% block origin %}
{{ bug.id }}: Found by tritonfuzz with Triton {{ bug.found_on }}
{{- ", for " ~ failure.target if failure.target else "" }} ({{ bug.where_seen }}).
{% endblock %}
"""


def finding_script(finding: Finding, setting: Setting, *, as_test: bool = False) -> str:
    """The finding's reproducer, or with `as_test` the same as a pytest module."""
    executor = executor_class(finding.failure.executor)
    return render(
        executor.reproducer,
        finding.failing,
        setting,
        as_test=as_test,
        finding=finding,
        failure=finding.failure,
        evaluation=finding.evaluation if executor.checks_results else None,
        where=executor.where(setting.profile, finding.failure.target),
    )


def shipped_script(bug: ShippedBug, setting: Setting, *, as_test: bool = False) -> str:
    """The reproducer of a bug of which only the record is at hand. It raises `Unevaluable`."""
    failure = bug.record.failure
    executor, capabilities = executor_class(failure.executor), setting.profile.capabilities
    return render(
        executor.reproducer + _SHIPPED_HEADING,
        failure.case,
        setting,
        as_test=as_test,
        bug=bug,
        failure=failure,
        watch=bug.watch,
        evaluation=evaluate(failure.case, capabilities) if executor.checks_results else None,
    )


def case_script(variant: Variant, evaluation: Evaluation, setting: Setting) -> str:
    source = '{% extends "case.py.jinja" %}'
    return render(source, variant.case, setting, variant=variant, failure=None, evaluation=evaluation)
