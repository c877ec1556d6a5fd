import pytest
from msgspec.structs import replace

from locum.exposure import reach
from locum.proofs import upstream
from locum.rounds import debriefing
from locum.rounds.logbook import publish
from locum.rounds.round import run
from tests.support.signed import RELEASE


@pytest.mark.slow
def test_a_round_publishes_no_call_path_to_an_unfixed_flaw(practice, index, monkeypatch, tmp_path):
    """The round is real. Only the analysis is a stand-in, so that the path is known."""
    practice.furnish(index, autonomy="earned", more=RELEASE)

    def reached(shop, advisories, commit, flaws, **_):
        return [replace(flaw, reach="reached", reach_evidence=("app.py:3 calls WAY_IN",)) for flaw in flaws]

    monkeypatch.setattr(reach, "deep", reached)
    monkeypatch.setattr(upstream, "prove", lambda *_, **__: [])
    assert [case.state for case in run(practice.path).cases] == ["waiting"]
    assert practice.events("keyed")[0]["change"]["steps"][0]["fixes"][0]["reach"] == "reached"

    publish(practice.path, tmp_path / "site")
    public = [path.read_text() for path in (tmp_path / "site").rglob("*.*")]
    public += [practice.git("log", "--all", "--patch"), str(debriefing.debrief(practice.path))]
    assert any("+version = &#34;1.0.1&#34;" in each for each in public)
    assert not any("WAY_IN" in each for each in public)
