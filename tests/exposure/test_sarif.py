import json

import jsonschema
import pytest

from tests.support.advisories import flaw, publish
from tests.support.shared import shared


def test_sarif_is_valid_points_at_the_line_and_keeps_suppressed_results(repository):
    schema = json.loads(shared("schemas/sarif-2.1.0.schema.json").read_text())
    publish(flaw("X-1", "lib-a", "2", database_specific={"severity": "HIGH"}), flaw("X-2", "b"))
    said = {"vulnerability": {"name": "X-2"}, "products": [{"@id": "pkg:pypi/b"}], "status": "fixed"}
    repository.write(
        {
            "my api/requirements.txt": "b==1\nmy-lib-a==1\n\nLib_A==1\n[click](here) {0}\n",
            "said.json": json.dumps({"@context": "https://openvex.dev/ns/v0.2.0", "statements": [said]}),
        }
    )
    document = json.loads(repository.locum("scan", "--format", "sarif", "--vex", "said.json", expect=1).stdout)
    jsonschema.validate(document, schema)

    [run] = document["runs"]
    found, suppressed = run["results"]
    place = {"artifactLocation": {"uri": "my%20api/requirements.txt"}, "region": {"startLine": 4}}
    assert (found["ruleId"], found["level"], found["locations"]) == ("X-1", "error", [{"physicalLocation": place}])
    assert (suppressed["ruleId"], suppressed["suppressions"][0]["kind"]) == ("X-2", "external")
    assert r"\[click\](here) {{0}}" in run["invocations"][0]["toolExecutionNotifications"][0]["message"]["text"]

    found["level"] = "high"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(document, schema)
