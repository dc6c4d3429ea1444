"""Runs one file of pydantic-core's own tests, and returns the outcome of each test."""

import sys
from unittest.mock import Mock

import dirty_equals  # noqa: F401 - the sandbox has the packages that the app imports
import inline_snapshot  # noqa: F401
import pydantic_core  # noqa: F401
import pytest
import pytest_mock  # noqa: F401
import typing_inspection  # noqa: F401
import tzdata  # noqa: F401

OPTIONS = "-q -s --assert=plain --tb=no -c none.ini -p pytest_mock -p no:cacheprovider -p no:faulthandler -p no:logging"

# It has native code, and outside its own file the tests only set it up.
sys.modules["hypothesis"] = Mock()


class Outcomes:
    def __init__(self):
        self.found = {}

    def pytest_collectreport(self, report):
        if report.failed:
            self.found[report.nodeid] = f"failed: {report.longreprtext[-300:]}"

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item, call):
        report = yield
        # Ids may hold addresses, so a test is known by its function and its place.
        name = f"{item.originalname} {item.session.items.index(item)}"
        if report.when == "call" or not report.passed:
            self.found[name] = (
                f"failed: {call.excinfo.exconly()[:300]}" if report.failed else report.outcome
            )
        return report


def answer(file):
    outcomes = Outcomes()
    pytest.main([*OPTIONS.split(), file], [outcomes])
    return outcomes.found
