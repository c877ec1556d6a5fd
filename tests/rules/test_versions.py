from itertools import pairwise

import pytest
import semver
from hypothesis import given
from hypothesis import strategies as st

from locum.rules.dependencies import Move
from locum.rules.versions import is_prerelease, largest, order, power_of

PSEUDO = "0.0.0-20180811021610-c39426892332"


@pytest.mark.parametrize(
    ("ecosystem", "rising"),
    [
        ("PyPI", "0.3m1 0.3 1.0.dev1 1.0a1 1.0rc1 1.0 1.0+local 1.0.post1 1.9 1.10 1!0.1"),
        ("npm", "1.0.0-2 1.0.0-10 1.0.0-alpha 1.0.0-alpha.1 1.0.0-beta.2 1.0.0-beta.11 1.0.0 1.2 1.10.0"),
        ("Go", f"{PSEUDO} 0.0.1 1.21.0-0 go1.21rc2 1.21.0-rc.3 go1.21rc10 v1.21.0 2.0.0+incompatible"),
        ("Debian:12", "1.0~~ 1.0~rc1 1.0 1.0-1~deb12u1 1.0-1 1.0-1+deb12u2 1.0-1+deb12u10 1.0a 1.0+dfsg 1.0.1 1:0.1"),
        ("Alpine:v3.18", "1.2_alpha1 1.2_rc2 1.2_rc10 1.2 1.2-r2 1.2-r10 1.2_git2023 1.2_p1 1.2a 1.2.1 1.10"),
    ],
)
def test_versions_sort_as_their_ecosystem_says(ecosystem, rising):
    for lower, higher in pairwise(rising.split()):
        assert order(ecosystem, lower) < order(ecosystem, higher), (lower, higher)


@pytest.mark.parametrize(
    ("ecosystem", "one", "other"),
    [("PyPI", "2022.12.7", "2022.12.07"), ("npm", "1.0.0+a", "1.0.0+b"), ("Debian:12", "0:1.0-0", "1.0")],
)
def test_two_spellings_of_a_version_are_equal(ecosystem, one, other):
    assert order(ecosystem, one) == order(ecosystem, other)


semvers = st.from_regex(r"[0-2]\.(0|2|10)\.[01](-(a|b|2|10|a-1)(\.(a|2|10)){0,2})?(\+b1)?", fullmatch=True)


@given(semvers, semvers)
def test_semver_order_agrees_with_the_semver_library(one, other):
    assert (order("npm", one) < order("npm", other)) == (semver.Version.parse(one) < semver.Version.parse(other))


@given(st.sampled_from(["PyPI", "npm", "Go", "Debian:12", "Alpine:v3.18"]), st.text("01.:-~_+rcp\n²"), st.text())
def test_any_two_texts_can_be_compared(ecosystem, one, other):
    first, second = order(ecosystem, one), order(ecosystem, other)
    assert (first < second) + (first == second) + (first > second) == 1


def test_prereleases_are_told_from_releases():
    assert all(is_prerelease(*pair) for pair in [("PyPI", "1.0rc1"), ("npm", "1.0.0-0"), ("Go", PSEUDO)])
    assert not any(is_prerelease(*pair) for pair in [("PyPI", "1.0.post1"), ("Go", "v2.0.0+incompatible")])


@pytest.mark.parametrize(
    ("ecosystem", "old", "new", "power"),
    [
        ("PyPI", "1.2.3", "1.2.4", "patch"),
        ("PyPI", "3.6", "3.7", "minor"),
        ("PyPI", "2023.7.22", "2024.2.2", "major"),
        ("PyPI", "1.0", "1!1.0", "major"),
        ("PyPI", "0.4.1", "0.4.2", "minor"),
        ("npm", "0.4.1", "0.9.0", "minor"),
        ("npm", "0.9.0", "1.0.0", "major"),
        ("npm", "1.2.4", "1.2.3", "major"),
        ("npm", None, "3.0.0", "patch"),
        ("npm", "3.0.0", None, "patch"),
        ("Go", "1.22.1", "1.22.5", "patch"),
        ("Go", "go1.22.5", "go1.23.0", "minor"),
        ("Go", PSEUDO, "0.17.0", "minor"),
        ("Go", "1.6.1-0.20230608160752-b14acb611a79", "1.6.1", "minor"),
        ("Go", PSEUDO, "0.1.1-0.20170101000000-b14acb611a79", "major"),
    ],
)
def test_a_move_needs_the_power_of_its_size(ecosystem, old, new, power):
    assert power_of(Move(ecosystem, "a", old, new)) == f"dependency-{power}"


def test_the_largest_move_decides():
    moves = [Move("PyPI", "a", "1.0.0", "1.0.1"), Move("PyPI", "b", "1.0", "2.0"), Move("PyPI", "c", "1.0", "1.1")]
    assert (largest(moves), largest(moves[::2]), largest([])) == tuple(
        f"dependency-{p}" for p in ("major", "minor", "patch")
    )
