"""Each case's carbon bill by the SCI method, energy times grid plus hardware, from the ledger alone."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime

from msgspec import Struct

from locum.evidence import coefficients as rates
from locum.evidence.coefficients import Range as Range
from locum.evidence.coefficients import Rate
from locum.rules import events as ev
from locum.rules.carbon import Carbon, Spent
from locum.rules.usage import AgentRun


class Line(Struct, frozen=True):
    """`measured` is about the amount alone: every rate is modelled. `seconds` is the time on the clock."""

    what: str
    amount: Range
    unit: str
    measured: bool
    rate: Rate
    grid: Range
    seconds: float = 0

    @property
    def grams(self) -> Range:
        rate = self.rate
        return self.amount.times(
            rate.kwh.low * rate.pue.low * self.grid.low + rate.embodied.low,
            rate.kwh.high * rate.pue.high * self.grid.high + rate.embodied.high,
        )


class Bill(Struct, frozen=True, kw_only=True):
    """`savings` price work that was not done. They are never taken off the bill."""

    began: datetime
    lines: list[Line]
    savings: list[Line]
    suite_runs_saved: float
    model_runs_saved: int

    @property
    def grams(self) -> Range:
        return total(line.grams for line in self.lines)

    @property
    def saved_grams(self) -> Range:
        return total(line.grams for line in self.savings)


class _Account(Struct):
    began: datetime
    stages: list[Spent] = []
    runs: list[AgentRun] = []
    release_seconds: float = 0
    serving_seconds: float = 0
    probes: float = 0
    made_by_tool: bool = False


def total(ranges: Iterable[Range]) -> Range:
    low = high = 0.0
    for each in ranges:
        low, high = low + each.low, high + each.high
    return Range(low, high)


def bills(entries: Iterable[ev.Entry], carbon: Carbon) -> dict[str, Bill]:
    jobs, releases, models = (
        Range(grid, grid) if grid else rates.ANY_GRID for grid in (carbon.grid, carbon.release_grid, carbon.model_grid)
    )
    made = {}
    for case, account in _accounts(entries).items():
        lines = [*_jobs(account.stages, jobs), *_agents(account.runs, models), *_releases(account, releases)]
        roles = Counter(run.role == "witness" for run in account.runs)
        # Without a recipe, one model would have written the change and another witnessed it.
        model_runs = (not roles[False]) + (not roles[True]) if account.made_by_tool else 0
        made[case] = Bill(
            began=account.began,
            lines=[line for line in lines if line.amount.high],
            savings=[line for line in _savings(account.stages, model_runs, jobs, models) if line.amount.high],
            suite_runs_saved=round(sum(stage.suite_runs_saved for stage in account.stages), 3),
            model_runs_saved=model_runs,
        )
    return made


def _accounts(entries: Iterable[ev.Entry]) -> dict[str, _Account]:
    accounts: dict[str, _Account] = {}
    under_way: tuple[ev.Releasing, datetime] | None = None

    def account(case: str, at: datetime) -> _Account:
        return accounts.get(case) or accounts.setdefault(case, _Account(at))

    for entry in entries:
        match event := entry.event:
            case Spent():
                account(event.case, entry.at).stages.append(event)
            case ev.AgentRan():
                account(event.case, entry.at).runs.append(event.run)
            case ev.Keyed():
                for step in event.change.steps:
                    account(step.case, entry.at).made_by_tool = step.recipe is not None
            case ev.Releasing():
                under_way = event, entry.at
            case ev.Released() if under_way:
                (intent, began), under_way = under_way, None
                # The round that settles a dead one's release may come days later.
                seconds = max(0, (min(entry.at, intent.lease) - began).total_seconds())
                for case in intent.cases:
                    account(case, began).release_seconds += seconds / len(intent.cases)
                    account(case, began).serving_seconds += event.evidence.get("serving_seconds", 0) / len(intent.cases)
                    account(case, began).probes += event.evidence.get("probes", 0) / len(intent.cases)
    return accounts


def _jobs(stages: list[Spent], grid: Range) -> Iterable[Line]:
    """From the processor time that was used, to the whole machine at full load for as long as it took."""
    for name in ("test", "witness"):
        own = [stage for stage in stages if stage.stage == name]
        used = sum(stage.cpu_milliseconds for stage in own) / 1000
        held = sum(stage.milliseconds * stage.cpus for stage in own) / 1000
        seconds = sum(stage.milliseconds for stage in own) / 1000
        yield Line(
            f"{name} stage", Range(used, max(used, held)), "vCPU-seconds", True, rates.VCPU_SECOND, grid, seconds
        )
    moved = sum(stage.network_bytes for stage in stages)
    yield Line("network", Range(moved, moved), "bytes", True, rates.BYTE, grid)


def _agents(runs: list[AgentRun], grid: Range) -> Iterable[Line]:
    """Every run counts, however it ended."""
    amounts: defaultdict[tuple[str, str, bool], list[Range]] = defaultdict(list)
    for run in runs:
        for side, tokens, guess in (
            ("input", run.input_tokens, rates.INPUT_TOKENS_A_SECOND),
            ("output", run.output_tokens, rates.OUTPUT_TOKENS_A_SECOND),
        ):
            amount = guess.times(run.milliseconds / 1000) if tokens is None else Range(tokens, tokens)
            amounts[run.model or "", side, tokens is not None].append(amount)
    for (model, side, measured), each in amounts.items():
        rate = rates.input_token(model) if side == "input" else rates.output_token(model)
        # The name is an agent's own word, and `if-run` evaluates any text that holds an equals sign.
        name = re.sub(r"[^\w.:/@-]+", "-", model[:80]) or "an unnamed model"
        yield Line(f"{side} of {name}", total(each), "tokens", measured, rate, grid)


def _releases(account: _Account, grid: Range) -> Iterable[Line]:
    seconds = account.release_seconds
    yield Line("build and canary", Range(seconds, seconds), "seconds", True, rates.RELEASE_SECOND, grid, seconds)
    served = account.serving_seconds
    yield Line("serving", Range(served, served), "instance-seconds", True, rates.RELEASE_SECOND, grid)
    yield Line("probes", rates.PROBE_BYTES.times(2 * account.probes), "bytes", False, rates.BYTE, grid)


def _savings(stages: list[Spent], model_runs: int, jobs: Range, models: Range) -> Iterable[Line]:
    suites = total(
        Range(1, stage.cpus).times(stage.suite_runs_saved * stage.suite_milliseconds / 1000) for stage in stages
    )
    yield Line("suite runs saved", suites, "vCPU-seconds", False, rates.VCPU_SECOND, jobs)
    for side, tokens, rate in (
        ("input", rates.RUN_INPUT_TOKENS, rates.input_token("")),
        ("output", rates.RUN_OUTPUT_TOKENS, rates.output_token("")),
    ):
        yield Line(f"{side} of model runs not needed", tokens.times(model_runs), "tokens", False, rate, models)
