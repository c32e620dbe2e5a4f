"""Every public docstring is in NumPy's style, agrees with its signature, and has an example that runs."""

import dataclasses
import doctest
import inspect
import re
import typing
from functools import cached_property

import pytest
from printed import agree
from public_names import CALLABLES, EXPORTED, MEMBERS

import pyhf_gvm as gvm

FUNCTIONS = [name for name, each in CALLABLES.items() if not inspect.isclass(each)]
RECORDS = [name for name, each in EXPORTED.items() if dataclasses.is_dataclass(each)]


def sections(documented):
    parts = re.split(r"\n\n([A-Z][a-zA-Z ]+)\n-+\n", inspect.getdoc(documented))
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def entries(section):
    """The names that have a description under them."""
    return re.findall(r"^\**(\w+).*\n    \S", section, re.MULTILINE)


@pytest.mark.parametrize("name", [*FUNCTIONS, "gvm.Combination", "gvm.Model", "gvm.Workspace"])
def test_each_parameter_is_described_in_order(name):
    parameters = [each for each in inspect.signature(CALLABLES[name]).parameters if each != "self"]
    assert entries(sections(CALLABLES[name]).get("Parameters", "")) == parameters


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_result_is_described_and_its_type_is_exported(name):
    function = CALLABLES[name]
    returned = typing.get_type_hints(function, localns={"Workspace": gvm.Workspace})["return"]
    assert ("Returns" in sections(function)) == (returned is not type(None))
    if getattr(returned, "__module__", "").startswith("pyhf_gvm.results"):
        assert returned in EXPORTED.values()


def test_options_are_explicit_keywords():
    def takes_any_keyword(function):
        return any(each.kind is each.VAR_KEYWORD for each in inspect.signature(function).parameters.values())

    # pyhf calls this one, with whatever its own optimizers would take.
    assert [name for name in FUNCTIONS if takes_any_keyword(CALLABLES[name])] == ["gvm.Optimizer.minimize"]


@pytest.mark.parametrize("name", RECORDS)
def test_each_field_is_described(name):
    record, found = EXPORTED[name], sections(EXPORTED[name])
    own = [
        each.name for each in dataclasses.fields(record) if each.repr and each.name in record.__annotations__
    ]
    assert entries(found.get("Attributes") or found["Parameters"]) == own


def test_each_property_is_described():
    properties = {
        name: each for name, each in MEMBERS.items() if isinstance(each, property | cached_property)
    }
    assert "gvm.results.FitResult.uncertainty" in properties
    assert [name for name, each in properties.items() if not each.__doc__] == []


class Checker(doctest.OutputChecker):
    def check_output(self, want, got, optionflags):
        return agree(want.replace("<BLANKLINE>", ""), got)


@pytest.mark.parametrize("name", ["gvm", *CALLABLES])
def test_the_example_runs_and_prints_what_it_shows(name, users_folder):
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(CALLABLES.get(name, gvm)), {}, name, None, 0)
    failed, attempted = doctest.DocTestRunner(Checker()).run(example)
    assert attempted and not failed
