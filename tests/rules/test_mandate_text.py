import json
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from locum.rules import mandate_text
from locum.rules.errors import BadInput

LEDGER, WITNESS = f"ed25519:{'A' * 43}=", f"ed25519:{'B' * 42}A="
TEXT = f"""\
# Mandate

Prose, which may name a key: silence = "1d".

```toml
version = 1
steward = "ada@example.org"
maintainers = [
  "ada@example.org",
  "grace@example.org",
]
until = 2030-06-30
silence = "30d"
autonomy = "earned"

[powers]
dependency-patch = "hands-off"
bug-fix = "supervised"

[never]
logins = ["src/auth/**"]

[project]
test = "pytest"
env = {{ DEBUG = "1" }}
memory_mb = 512

[components.web]
path = "web"
test = "npm test"

[agents]
author = {{ command = "sh author.sh" }}

[release]
target = "local"
start = "python app.py"
probe = ["/health"]

[keys]
ledger = "{LEDGER}"
witness = "{WITNESS}"
```

More prose.
"""


def read(content):
    return mandate_text.parse(mandate_text.decode(content.encode() if isinstance(content, str) else content))


def refusal(content):
    with pytest.raises(BadInput) as caught:
        read(content)
    return caught.value.message


def line_of(words, text=TEXT):
    return text.count("\n", 0, text.index(words)) + 1


def test_a_mandate_gives_its_values():
    mandate = read(TEXT)
    assert mandate.maintainers == ("ada@example.org", "grace@example.org")
    assert (mandate.until, mandate.silence) == (date(2030, 6, 30), "30d")
    assert mandate.powers == {"dependency-patch": "hands-off", "bug-fix": "supervised"}
    assert mandate.components["web"].test == "npm test"
    assert mandate.agents.author.command == "sh author.sh"


@pytest.mark.parametrize(
    "saved",
    [TEXT.replace("\n", "\r\n"), TEXT.replace("\n", "\r"), "\ufeff" + TEXT, "\ufeff" + TEXT.replace("\n", "\r\n")],
    ids=["crlf", "cr", "bom", "both"],
)
def test_line_ends_and_a_bom_change_neither_values_nor_hash_nor_line_numbers(saved):
    assert read(saved) == read(TEXT)
    assert mandate_text.digest(mandate_text.decode(saved.encode())) == mandate_text.digest(TEXT)
    assert refusal(saved.replace("autonomy", "autonmy")) == refusal(TEXT.replace("autonomy", "autonmy"))


@pytest.mark.parametrize(
    "text",
    [
        TEXT.replace("```", "~~~"),
        TEXT.replace("```", "````"),
        TEXT.replace("```toml", "``` TOML "),
        TEXT.replace("\n", "\n  "),
        TEXT.replace("\n", " \t\n"),
        TEXT.replace("2030-06-30", '"2030-06-30"'),
        TEXT + "```sh\nlocum run\n```\n",
        "\ufeff" + TEXT[TEXT.index("```") : TEXT.rindex("```") + 3],
    ],
    ids=["tildes", "long", "capitals", "indented", "trailing", "quoted-date", "other-block", "block-alone"],
)
def test_other_ways_to_write_the_block_mean_the_same(text):
    assert read(text) == read(TEXT)


def test_addresses_match_in_any_letter_case():
    mandate = read(TEXT.replace("grace@example.org", "Grace@Example.ORG").replace('d = "ada', 'd = "STEW'))
    assert mandate.is_maintainer("grace@example.org")
    assert mandate.is_maintainer("ADA@example.org")
    assert mandate.may_approve("stew@example.org")
    assert not mandate.may_approve("mallory@example.org")


MISTAKES = [
    ('silence = "30d"', 'silense = "30d"', "unknown key `silense`. Did you mean `silence`?"),
    ("autonomy =", "Autonomy =", "Did you mean `autonomy`?"),
    ("[powers]", "[power]", "unknown key `power`. Did you mean `powers`?"),
    ('test = "npm test"', 'tset = "npm test"', "unknown key `tset` in [components.web]. Did you mean `test`?"),
    ("bug-fix =", "bugfix =", "unknown key `bugfix` in [powers]. Did you mean `bug-fix`?"),
    ("{ command", "{ comand", "unknown key `comand` in [agents.author]. Did you mean `command`?"),
    ("memory_mb = 512", "zzz = 1", "Use one of: path, "),
    ("memory_mb = 512", 'approvers = ["x@example.org"]', "It belongs above the first [table]."),
    ('bug-fix = "supervised"', 'minimum_age = "1d"', "It belongs above the first [table]."),
    ('"hands-off"', '"handsoff"', 'cannot be "handsoff". Did you mean `hands-off`?'),
    ('"hands-off"', "true", "cannot be true. Use one of: assisted, supervised, hands-off."),
    ('"earned"', '"Granted"', "Did you mean `granted`?"),
    ('"local"', '"cloudrun"', "Did you mean `cloud-run`?"),
    ("version = 1", "version = 2", "`version` cannot be 2. Use one of: 1."),
    ("version = 1", "version = true", "`version` cannot be true."),
    ('"30d"', '"30 days"', '`silence` must be a number and a unit (s, m, h, d or w), like "30d", not "30 days"'),
    ('"30d"', "30", "`silence` must be a number and a unit"),
    ("2030-06-30", '"30/06/2030"', "`until` must be a date, like 2030-06-30"),
    ("2030-06-30", '"2030-02-30"', "`until` must be a date"),
    ("2030-06-30", "2030-06-30T12:00:00", "`until` must be a date"),
    ('"grace@example.org"', '"Grace"', '`maintainers` must be an address, like "ada@example.org", not "Grace"'),
    ('["src/auth/**"]', '"src/auth/**"', "`never.logins` must be a list"),
    ('["src/auth/**"]', "[1]", "`never.logins` must be text in quotes, not 1"),
    ('["/health"]', "[]", "`release.probe` must be a list of at least one path"),
    ('["/health"]', '["health"]', "`release.probe` must be a path"),
    ('DEBUG = "1"', "DEBUG = 1", "`project.env.DEBUG` must be text in quotes, not 1"),
    ('DEBUG = "1"', '"A B" = "1"', "must be the name of an environment variable"),
    ("memory_mb = 512", "memory_mb = 0", "must be a whole number, 1 or more, not 0"),
    ("memory_mb = 512", 'trust_untested = "yes"', "must be true or false"),
    ('path = "web"', 'path = "../web"', "must be a folder of the repository"),
    ('test = "pytest"', 'test = " "', "`project.test` must be a shell command"),
    ('{ command = "sh author.sh" }', '"sh author.sh"', "`agents.author` must be a table"),
    ('{ command = "sh author.sh" }', "{}", "an agent needs one of `model`, `command` and `duo` in [agents.author]"),
    ("[project]", "[[project]]", "`project` must be a table"),
    (LEDGER, "ed25519:short", "must be a public key"),
    ('"earned"', "earned", "not valid TOML: Invalid value"),
    ('"earned"', "\u201cearned\u201d", "not valid TOML"),
    ('autonomy = "earned"', 'silence = "1d"', "not valid TOML: Cannot overwrite a value"),
    (f'{WITNESS}"', WITNESS, "not valid TOML"),
]


@pytest.mark.parametrize(("right", "wrong", "cause"), MISTAKES, ids=[wrong for _, wrong, _ in MISTAKES])
def test_a_mistake_gets_its_line_its_cause_and_the_nearest_word(right, wrong, cause):
    message = refusal(TEXT.replace(right, wrong))
    assert message.startswith(f"MANDATE.md line {line_of(right)}: ")
    assert cause in message


@pytest.mark.parametrize(
    ("right", "wrong", "table", "cause"),
    [
        ("until = 2030-06-30", "", "version", "`until` is missing."),
        ('target = "local"', "", "[release]", "`target` is missing in [release]."),
        ('start = "python app.py"', "", "[release]", "the local target needs `start` in [release]"),
        (f'witness = "{WITNESS}"', "", "[keys]", "`witness` is missing in [keys]. `locum keys` makes a pair."),
        (WITNESS, LEDGER, "[keys]", "the two keys must differ in [keys]"),
    ],
)
def test_a_mistake_of_a_whole_table_points_at_the_table(right, wrong, table, cause):
    assert refusal(TEXT.replace(right, wrong)) == f"MANDATE.md line {line_of(table)}: {cause}"


def test_there_must_be_one_closed_block():
    assert refusal("# Mandate\n") == "MANDATE.md has no toml block"
    assert refusal(TEXT.replace("```\n", "")) == "MANDATE.md line 5: the toml block is never closed"
    assert f"line {TEXT.count(chr(10)) + 1}: a second toml block" in refusal(TEXT + "```toml\n```\n")
    assert "`version` is missing" in refusal("```toml\n```\n")


def test_what_is_not_utf8_or_too_large_is_refused():
    assert refusal(TEXT.replace("Prose", "Pros\xe9").encode("latin-1")) == "MANDATE.md line 3: this is not UTF-8"
    assert "not UTF-8" in refusal(TEXT.encode("utf-16"))
    assert "larger than the limit of 256 KiB" in refusal(TEXT + "x" * mandate_text.MAX_SIZE)


@pytest.mark.parametrize("value", ["[" * 5000 + "]" * 5000, "9" * 5000], ids=["deep", "long"])
def test_a_value_that_python_cannot_hold_is_a_mistake(value):
    assert "not valid TOML" in refusal(TEXT.replace("512", value))


WORDS = st.text("ab@/1d", max_size=4).map(json.dumps)
VALUES = st.recursive(
    WORDS | st.sampled_from(["-1", "1.5", "nan", "true", "2030-01-01", "12:00:00", "9" * 30]),
    lambda inner: st.lists(inner, max_size=2).map(lambda v: f"[{', '.join(v)}]") | inner.map("{{ a = {} }}".format),
    max_leaves=4,
)
ENTRIES = [line for line in TEXT[TEXT.index("```") :].split("\n") if " = " in line and not line.endswith("[")]


@given(st.sampled_from(ENTRIES), VALUES)
def test_any_value_is_either_accepted_or_refused_on_its_own_line(entry, value):
    changed = f"{entry.partition(' = ')[0]} = {value}"
    try:
        read(TEXT.replace(entry, changed))
    except BadInput as error:
        message = error.message
    else:
        return
    assert message.startswith(f"MANDATE.md line {line_of(entry)}: ")
