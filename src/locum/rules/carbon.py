"""What work cost, for the carbon bill."""

from typing import Annotated, Literal

from msgspec import Meta

from locum.rules.records import Record
from locum.rules.sections import Section

Grid = Annotated[float, Meta(gt=0, le=2000, description="grams of CO2e per kWh, more than 0 and at most 2000")]
Amount = Annotated[int, Meta(ge=0, lt=2**53)]


class Carbon(Section, frozen=True, kw_only=True):
    """The grids that power the rounds, the releases and the models. One that is not given may be anywhere."""

    grid: Grid | None = None
    release_grid: Grid | None = None
    model_grid: Grid | None = None


class Spent(Record, frozen=True, kw_only=True, tag="spent"):
    """One case's share of one stage, on a machine with `cpus` processors.

    `suite_runs_saved` is a fraction when a batch shares them out, and `suite_milliseconds` is what one run took.
    """

    case: str
    stage: Literal["test", "witness"]
    milliseconds: Amount
    cpu_milliseconds: Amount
    cpus: Amount
    network_bytes: Amount = 0
    suite_runs_saved: Annotated[float, Meta(ge=0, le=1e6)] = 0
    suite_milliseconds: Amount = 0


Event = Spent
