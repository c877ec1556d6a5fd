import pytest

from locum.lanes import medic
from locum.rules.changes import Check, Draft, Relock
from locum.rules.dependencies import Move
from locum.rules.errors import Refusal
from tests.support.agents import say, script, write
from tests.support.authoring import RIGHT, Case

BROKEN = Check("suite", False, "1 test newly fails", detail="left has no attribute 'pad'")


def mend(repository, edits, failed=(BROKEN,)):
    needs = """echo "$brief" | grep -q "no attribute 'pad'" && grep -q 2.0 uv.lock || exit 1"""
    case = Case(repository, script(medic=f"{needs}\n{write(edits)}\n{say(True)}"))
    upgraded = repository.commit({"uv.lock": "left 2.0"})
    repository.git("reset", "--hard", "HEAD^")
    draft = Draft(
        tree=case.shop.git.resolve(upgraded, "tree"),
        title="Upgrade left",
        body="left 1.0 -> 2.0",
        recipe=Relock(tool="uv", tool_version="1", lock="uv.lock", pins=()),
        moves=(Move("PyPI", "left", "1.0", "2.0"),),
    )
    return case, draft, medic.mend(case.shop, case.meter, case.base, draft, failed, ["data/pinned.txt"])


def test_a_mended_change_keeps_its_purpose_and_loses_its_recipe(repository):
    case, draft, mended = mend(repository, {"app.py": RIGHT})
    assert case.changed(mended) == {"uv.lock": "left 2.0", "app.py": RIGHT}
    assert (mended.recipe, mended.title, mended.moves, case.roles) == (None, draft.title, draft.moves, ["medic"])
    assert mended.body.endswith("edited app.py.")


@pytest.mark.parametrize("path", ["tests/test_old.py", "uv.lock", "web/package.json", "go.mod", "data/pinned.txt"])
def test_the_medic_may_change_only_source(repository, path):
    with pytest.raises(Refusal, match=f"may only change source, and it changed {path}"):
        mend(repository, {"app.py": RIGHT, path: "edited"})


@pytest.mark.parametrize("name", ["review", "proof", "tampering", "scope", "secrets", "sast"])
def test_a_verdict_is_never_mended(name):
    assert not medic.can_mend([Check(name, False, "no")])
    assert not medic.can_mend([BROKEN, Check(name, False, "no")])


def test_only_what_the_change_broke_is_mended(repository):
    assert medic.can_mend([BROKEN])
    assert not medic.can_mend([])
    with pytest.raises(Refusal, match="that the change broke"):
        mend(repository, {"app.py": RIGHT}, [Check("suite", False, "on the base", provisional=True)])
