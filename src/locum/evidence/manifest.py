"""Carbon bills as an Impact Framework manifest, so that `if-run` can do the sums again."""

from collections.abc import Mapping, Sequence
from typing import Any

import yaml

from locum.evidence.carbon import Bill, Line, total

_ABOUT = (
    "Each case is one functional unit, with a low and a high bound. An amount is measured or modelled, as amount-is "
    "says; every other factor is modelled. stated-carbon is Locum's own sum, in grams of CO2e. The saved nodes price "
    "work that was not done, and are no part of the bill."
)


def _plugin(method: str, output: str, *inputs: str) -> dict[str, Any]:
    about = {"unit": "kWh" if output == "energy" else "gCO2e", "description": output.replace("-", " ")}
    return {
        "path": "builtin",
        "method": method,
        "config": {"input-parameters": list(inputs), "output-parameter": output},
        "parameter-metadata": {
            "outputs": {output: about | {"aggregation-method": {"time": "sum", "component": "sum"}}}
        },
    }


def manifest(bills: Mapping[str, Bill]) -> bytes:
    plugins = {
        "energy": _plugin("Multiply", "energy", "amount", "kwh-per-unit", "pue"),
        "operational": _plugin("Multiply", "carbon-operational", "energy", "grid/carbon-intensity"),
        "embodied": _plugin("Multiply", "carbon-embodied", "amount", "embodied-per-unit"),
        "carbon": _plugin("Sum", "carbon", "carbon-operational", "carbon-embodied"),
        "sci": {"path": "builtin", "method": "Sci", "config": {"functional-unit": "cases"}},
    }
    cases = {
        case: {
            "suite-runs-saved": bill.suite_runs_saved,
            "model-runs-saved": bill.model_runs_saved,
            "children": {
                prefix + bound: _node(bill, lines, bound, list(plugins))
                for prefix, lines in (("", bill.lines), ("saved-", bill.savings))
                for bound in ("low", "high")
                if lines
            },
        }
        for case, bill in bills.items()
    }
    document = {
        "name": "Locum's carbon bill",
        "description": _ABOUT,
        "aggregation": {"metrics": ["energy", "carbon"], "type": "time"},
        "initialize": {"plugins": plugins},
        "tree": {"children": cases},
    }
    return yaml.dump(document, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True, width=120).encode()


def _node(bill: Bill, lines: Sequence[Line], bound: str, pipeline: list[str]) -> dict[str, Any]:
    inputs = [
        {
            "timestamp": f"{bill.began:%Y-%m-%dT%H:%M:%SZ}",
            # The Sci plugin refuses less than a second. No sum uses it.
            "duration": max(1, line.seconds),
            "what": line.what,
            "amount": getattr(line.amount, bound),
            "unit": line.unit,
            "amount-is": "measured" if line.measured else "modelled",
            "kwh-per-unit": getattr(line.rate.kwh, bound),
            "pue": getattr(line.rate.pue, bound),
            "grid/carbon-intensity": getattr(line.grid, bound),
            "embodied-per-unit": getattr(line.rate.embodied, bound),
            "cases": 1,
        }
        for line in lines
    ]
    stated = getattr(total(line.grams for line in lines), bound)
    return {"stated-carbon": stated, "pipeline": {"compute": pipeline}, "inputs": inputs}
