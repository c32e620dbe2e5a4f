import pytest
from models import misjudged_spec
from pyhf.modifiers import histfactory_set

import pyhf_gvm as gvm
from pyhf_gvm.spec.modifiers import MODIFIERS
from pyhf_gvm.spec.schemas import load_schema


def test_the_registry_has_the_types_of_the_schema():
    channel = load_schema("model")["properties"]["channels"]["items"]
    options = channel["properties"]["samples"]["items"]["properties"]["modifiers"]["items"]["anyOf"]
    assert {option["properties"]["type"]["const"] for option in options} == set(MODIFIERS)


def test_pyhfs_types_come_in_its_order():
    assert [name for name, each in MODIFIERS.items() if each.is_in_pyhf] == list(histfactory_set)


def test_an_unknown_type_is_named_even_without_validation():
    spec = misjudged_spec("toy_band_jump")
    spec["channels"][0]["samples"][1]["modifiers"] = [{"name": "a", "type": "mystery", "data": None}]
    with pytest.raises(gvm.InputError, match='"a" has the unknown type "mystery"'):
        gvm.Workspace(spec, validate=False).model(validate=False)
