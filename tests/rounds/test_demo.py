import json

import pytest

from tests.support.repository import locum


@pytest.mark.slow
def test_the_demo_ships_one_fix_parks_one_and_rolls_one_back(tmp_path):
    result = json.loads(locum("demo", tmp_path / "the demo", "--json", cwd=tmp_path).stdout)
    states = {case["id"]: case["state"] for case in result["cases"]}
    assert states == {"jinja2-1": "live", "waitress-1": "parked", "pyjwt-1": "rolled-back", "incident-1": "merged"}
    assert (result["requests"] > 20, result["failed_requests"], result["ledger"]["ok"]) == (True, 0, True)
    assert "rolled back" in locum("-C", result["repository"], "explain", "pyjwt-1").stdout
