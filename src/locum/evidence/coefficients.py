"""What one unit of each kind of work costs in energy and hardware. docs/carbon.md gives the sources."""

import re

from msgspec import Struct


class Range(Struct, frozen=True):
    low: float
    high: float

    def times(self, low: float, high: float | None = None) -> "Range":
        return Range(self.low * low, self.high * (low if high is None else high))

    def __str__(self) -> str:
        return f"{_rounded(self.low)} to {_rounded(self.high)} g CO2e"


class Rate(Struct, frozen=True):
    """For one unit: the kWh, the factor that a data centre adds to them, and the grams for making the hardware."""

    kwh: Range
    embodied: Range
    pue: Range = Range(1, 1)

    def times(self, low: float, high: float) -> "Rate":
        return Rate(self.kwh.times(low, high), self.embodied.times(low, high), self.pue)


def _rounded(grams: float) -> str:
    """Two significant digits, and never an exponent."""
    return f"{float(f'{grams:.2g}'):,.12f}".rstrip("0").removesuffix(".")


ANY_GRID = Range(2.73, 678.76)

_KWH_PER_WATT_SECOND = 1 / 3_600_000
_WATTS_PER_GB = 0.392
_SERVER_LIFE = 4 * 365 * 86_400
_PUE = Range(1.1, 1.135)
_EMBODIED = Range(1_000_000 / 128, 2_000_000 / 32).times(1 / _SERVER_LIFE)
_BUSY_WATTS = Range(3.5 + 2 * _WATTS_PER_GB, 4.11 + 8 * _WATTS_PER_GB)
_IDLE_WATTS = 0.68 + 2 * _WATTS_PER_GB

VCPU_SECOND = Rate(_BUSY_WATTS.times(_KWH_PER_WATT_SECOND), _EMBODIED, _PUE)
# From one idle processor to four busy ones, for a release's own work or for one instance of the service.
RELEASE_SECOND = Rate(Range(_IDLE_WATTS, _BUSY_WATTS.high).times(_KWH_PER_WATT_SECOND), _EMBODIED, _PUE).times(1, 4)
BYTE = Rate(Range(1e-12, 1e-12), Range(0, 0))

PROBE_BYTES = Range(500, 200_000)
# For a back end that reports no tokens. It may have used no model at all.
INPUT_TOKENS_A_SECOND, OUTPUT_TOKENS_A_SECOND = Range(0, 2000), Range(0, 100)
RUN_INPUT_TOKENS, RUN_OUTPUT_TOKENS = Range(5000, 200_000), Range(500, 5000)

# Wh and embodied grams for a thousand output tokens. The data centre's overhead is in them already.
_MODELS = {
    "haiku": (Range(0.056, 0.151), Range(0.0014, 0.0028)),
    "sonnet": (Range(1.13, 1.80), Range(0.031, 0.031)),
    "opus": (Range(3.09, 5.93), Range(0.065, 0.065)),
    "": (Range(0.056, 5.93), Range(0.0014, 0.065)),
}
_KNOWN = re.compile(r"claude-(haiku|sonnet|opus)-5[-.]5\b")


def output_token(model: str) -> Rate:
    watt_hours, embodied = _MODELS[known[1] if (known := _KNOWN.search(model)) else ""]
    return Rate(watt_hours.times(1e-6), embodied.times(1e-3))


def input_token(model: str) -> Rate:
    """From a read of the provider's cache to a write into it, since the ledger does not tell them apart."""
    return output_token(model).times(0.02, 0.25)
