"""A lock file that is cut short or conflicted is an error that names it."""

import re

import pytest

from locum.ecosystems import locks
from locum.rules.errors import BadInput
from tests.support.shared import shared

# A real file of each format, and how its entries begin.
REAL = {
    "sissbruecker-linkding/uv.lock": r"^\[\[package",
    "Textualize-rich/poetry.lock": r"^\[\[package",
    "pypa-pipenv/Pipfile.lock": r'^        "',
    "0b01001001-spectree/pylock.toml": r"^\[\[package",
    "pypi-warehouse/requirements/main.txt": r"^\w",
    "sissbruecker-linkding/package-lock.json": r'^    "',
    "adtac-commento/frontend/yarn.lock": r'^["\w]',
    "reduxjs-redux/yarn.lock": r'^["\w]',
    "vuejs-core/pnpm-lock.yaml": r"^  \S",
    "vuejs-core-2024-01/pnpm-lock.yaml": r"^  \S",
    "adtac-commento/api/go.mod": r"^\t",
}


def read_as(path, content, alone=False):
    def read(name):
        file = shared("lockfiles") / name
        return content if name == path else file.read_bytes() if file.is_file() and not alone else None

    return locks.read(path, read)


def original(path):
    return shared(f"lockfiles/{path}").read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("path", REAL)
def test_a_cut_at_an_entry_or_inside_one_is_an_error(path):
    whole = original(path)
    starts = [match.start() for match in re.finditer(REAL[path].encode(), whole, re.MULTILINE)]
    # These formats have no end mark, and nothing refers to their last entries: there a cut cannot show.
    starts = starts[: {"pylock.toml": 39, "main.txt": -1}.get(path.rpartition("/")[2])]
    for start in (*starts[:: len(starts) // 8], starts[-1]):
        for cut in (start, start + 4):
            with pytest.raises(BadInput, match=re.escape(path)):
                read_as(path, whole[:cut])


@pytest.mark.parametrize("path", REAL)
def test_half_a_file_is_an_error_with_no_manifest_to_compare_it_with(path):
    whole = original(path)
    with pytest.raises(BadInput, match=re.escape(path)):
        read_as(path, whole[: len(whole) // 2], alone=True)


@pytest.mark.parametrize("path", [path for path in REAL if "requirements" not in path])
@pytest.mark.parametrize("content", [b"", b"\n", b"[]", b"{}", b"\x80\xff\x00\x01", b"<html>", b"[" * 5000])
def test_what_is_no_lock_file_at_all_is_an_error(path, content):
    with pytest.raises(BadInput, match=re.escape(path)):
        locks.read(path, {path: content}.get)


@pytest.mark.parametrize("path", REAL)
def test_a_merge_conflict_is_named_with_its_line(path):
    first, second, rest = original(path).split(b"\n", 2)
    conflicted = b"\r\n".join((first, b"<<<<<<< ours", second, b"=======", b">>>>>>> theirs", rest))
    with pytest.raises(BadInput, match=f"{path} has an unresolved merge conflict at line 2"):
        read_as(path, conflicted)


@pytest.mark.parametrize("path", REAL)
def test_windows_line_ends_and_a_byte_order_mark_change_nothing(path):
    whole = original(path)
    assert read_as(path, b"\xef\xbb\xbf" + whole.rstrip().replace(b"\n", b"\r\n")) == read_as(path, whole)
