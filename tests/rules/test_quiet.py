import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from locum.rules.quiet import fenced, plain, quiet
from locum.rules.text import inert

# What GitLab, GitHub or Gitea acts on, written apart from the patterns that quiet it.
ACTIVE = [
    r"@[\w.-]",
    r"[#!&$%]\d",
    r"[~%][\w\"]",
    r"\^alert",
    r"(?i)\bG[HL]-\d",
    r"\[(issue|work_item|epic|vulnerability|feature_flag|contact|cadence|wiki_page):",
    r"\[\[",
    r"iteration:\"",
    r"://",
    r"(?i)\bwww\.",
    r"\]\(",
    r"<[A-Za-z/!]",
    r"&[#\w]+;",
    r"(?m)^[ \t]*/\w",
    r"/(issues|pull|merge_requests)/\d",
]
PIECES = st.sampled_from(
    [
        *'@#!&$%~^[]()<>/\\:"`*_-. \n\r\t1a;',
        *("GH", "gl", "ada", "all", "group/name", "fixes ", "Closes: ", "https", "://", "www", "forge.example"),
        *("issues", "issue", "merge_requests", "close", "iteration", "alert", "commat", "35", "\u2060", "\u200b"),
    ]
)
TEXT = st.lists(PIECES, max_size=14).map("".join)


@given(TEXT)
def test_nothing_in_quiet_text_acts_as_written_or_as_markdown_shows_it(text):
    result = quiet(text)
    unescaped = re.sub(r"\\([^\w\s])", r"\1", result)
    for pattern in ACTIVE:
        assert not re.search(pattern, result), pattern
        assert not re.search(pattern, unescaped) or pattern.startswith("(?m)"), pattern
    assert "\r" not in result


@given(TEXT)
def test_it_reads_the_same_and_quieting_twice_changes_nothing(text):
    assert plain(quiet(text)) == plain(inert(text))
    assert quiet(quiet(text)) == quiet(text)


@pytest.mark.parametrize(
    "text",
    [
        *("@ada", "cc @group/team", "#12", "org/repo#1", "proj!3", "GH-7", "GH\\-7", "[issue:ns/proj/1]", "&5"),
        *("ns/proj@0123abcd", "https://forge.example/o/r/issues/1", "[x](/o/r/pull/2)", "&#35;1", "&commat;ada"),
        *("/merge", "text\n  /CLOSE", "text\n\r/close", '<a href="x">', "[[Wiki]]", '*iteration:"x"', "~bug"),
    ],
)
def test_each_known_syntax_is_broken(text):
    assert quiet(text) != text
    assert not any(re.search(pattern, quiet(text)) for pattern in ACTIVE)


def test_what_people_must_copy_stays_as_it_is():
    for text in ("locum approve jinja2-1 0123abcdef", "Upgrade idna from 3.6 to 3.7", "## Cases\n\n| a | b |", "a < 2"):
        assert quiet(text) == text


def test_nothing_inside_a_fence_ends_it():
    assert fenced("a\n````\nb").startswith("`````text\n")
    assert len(quiet("x" * 100, 10)) == 10
