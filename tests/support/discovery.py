"""Checks requests and replies against the discovery documents that Google ships with its API client."""

import json
import re
from functools import cache
from importlib.resources import files

VERSIONS = {"run": "v2", "monitoring": "v3", "cloudbuild": "v1", "storage": "v1", "sts": "v1", "iamcredentials": "v1"}
TYPES = {"string": str, "integer": int, "number": (int, float), "boolean": bool, "array": list, "object": dict}


@cache
def document(api):
    return json.loads((files("googleapiclient") / f"discovery_cache/documents/{api}.{VERSIONS[api]}.json").read_bytes())


def _methods(resource):
    yield from resource.get("methods", {}).values()
    for inner in resource.get("resources", {}).values():
        yield from _methods(inner)


def method_at(api, verb, path, query):
    for method in _methods(document(api)):
        upload = method.get("mediaUpload", {}).get("protocols", {}).get("simple", {}).get("path", "")
        shape = upload[1:] or method.get("flatPath", method["path"])
        if method["httpMethod"] == verb and re.fullmatch(re.sub(r"\{[^}]*\}", "[^/:]+", shape), path):
            unknown = set(query) - {*method.get("parameters", {}), *document(api)["parameters"], "$alt"}
            assert not unknown, f"{method['id']} takes no {unknown}"
            return method
    raise AssertionError(f"{api} has no method {verb} {path}")


def check(api, schema, value, where="body"):
    """Stricter than Google: no unknown field passes, except one named "future...", which stands for a newer API."""
    if "$ref" in schema:
        schema = document(api)["schemas"][schema["$ref"]]
    if schema["type"] == "any":
        return
    assert isinstance(value, TYPES[schema["type"]]), f"{where} is not of type {schema['type']}"
    assert value in schema.get("enum", [value]), f"{where} cannot be {value}"
    if schema["type"] == "array":
        for item in value:
            check(api, schema["items"], item, f"{where}[]")
    elif schema["type"] == "object":
        for key, item in value.items():
            if not key.startswith("future"):
                inner = schema.get("properties", {}).get(key) or schema.get("additionalProperties")
                assert inner, f"{where} has no field {key}"
                check(api, inner, item, f"{where}.{key}")
