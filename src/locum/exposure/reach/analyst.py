"""An agent may say where the project calls a flaw. A parser checks the claim, and no answer clears anything."""

import ast
import re
from collections.abc import Sequence

from locum import agents
from locum.advisories import Advisories
from locum.agents.briefs import fenced
from locum.exposure.reach.project import Project, reached
from locum.exposure.reach.python import text_of
from locum.exposure.reach.shipping import modules_of
from locum.rules.dependencies import Finding
from locum.rules.errors import LocumError
from locum.rules.python_source import is_named, parse
from locum.rules.usage import Meter
from locum.system.checkout import checked_out
from locum.system.workshop import Workshop

_MOST_QUESTIONS = 3
_PLACE = re.compile(r"([\w./-]+\.py):(\d{1,7})\b")


def consult(
    shop: Workshop, advisories: Advisories, commit: str, project: Project, flaws: Sequence[Finding], meter: Meter
) -> list[Finding]:
    judged = list(flaws)
    if not (agent := shop.mandate.agents.analyst):
        return judged
    for at, flaw in [(at, flaw) for at, flaw in enumerate(flaws) if flaw.reach == "unknown"][:_MOST_QUESTIONS]:
        advisory = text_of(advisories, flaw)
        brief = (
            f"Does this project's production code call the function of {flaw.package} {flaw.version} that has the "
            f"flaw {flaw.ids[0]}? If so, give each call in your reason as PATH:LINE.\n\n"
            + fenced("the advisory", advisory[:20_000])
        )
        try:
            with checked_out(shop.git, commit) as checkout:
                answer = agents.ask(shop, agent, "analyst", brief, checkout, meter)
        except LocumError:
            break
        production = set(project.production(project.folder_of(flaw.file), (".py",)))
        claims = [(path, int(line)) for path, line in _PLACE.findall(answer.reason) if answer.ok and path in production]
        sources = project.read({path for path, _ in claims})
        for path, line in claims:
            if callee := _call_at(sources[path], line, flaw.package, advisory):
                reason = "the project calls a function that the advisory names, as the analyst said and a parser found"
                judged[at] = reached(flaw, reason, [f"{path}:{line} calls {callee}"])
                break
    return judged


def _call_at(source: bytes, line: int, package: str, advisory: str) -> str:
    """The whole name of a function on that line which is imported from the package and named by the advisory."""
    nodes = list(ast.walk(parse(source) or ast.Pass()))
    imported: dict[str, str] = {}
    for node in nodes:
        if isinstance(node, ast.Import):
            imported |= {
                (one.asname or one.name.split(".")[0]): one.name if one.asname else one.name.split(".")[0]
                for one in node.names
            }
        elif isinstance(node, ast.ImportFrom) and not node.level:
            imported |= {(one.asname or one.name): f"{node.module}.{one.name}" for one in node.names}
    for node in nodes:
        if isinstance(node, ast.Call) and node.lineno <= line <= (node.end_lineno or 0):
            first, dot, rest = re.sub(r"\(.*\)", "", ast.unparse(node.func)).partition(".")
            callee = imported.get(first, "") + dot + rest
            if callee.partition(".")[0].lower() in modules_of(package) and is_named(callee, advisory):
                return callee
    return ""
