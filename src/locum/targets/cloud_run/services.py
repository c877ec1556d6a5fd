"""Reading and changing a Cloud Run service, and where its traffic goes."""

import hashlib
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from locum.rules.errors import BadInput, Outage
from locum.targets.cloud_run import templates
from locum.targets.cloud_run.api import Google, Json, Rejected, poll

RECONCILE_SECONDS = 900
TRIES = 4
_TAG = "locum-"


@dataclass(frozen=True)
class Service:
    google: Google
    path: str

    def read(self) -> Json:
        try:
            return self.google.call("run", "GET", self.path)
        except Rejected as error:
            if error.status == "NOT_FOUND":
                raise BadInput(f"Cloud Run has no service {self.path[3:]}", "Make it with the infra module.") from error
            raise

    def settled(self, seconds: float) -> Json:
        return poll(self.read, lambda service: not service.get("reconciling"), seconds)

    def revision(self, name: str) -> Json:
        return self.google.call("run", "GET", f"{self.path}/revisions/{name}")

    def stable_template(self, service: Json) -> Json:
        return templates.copy_of(self.revision(stable(service)), service["template"])

    def change(self, edit: Callable[[Json], Json], patience: float = RECONCILE_SECONDS) -> Json:
        """`edit` gives the fields to replace, or none. If somebody gets in first, it is asked again.

        Gives the service once Cloud Run has finished, which need not mean that it succeeded.
        """
        clashed = False
        for _ in range(TRIES):
            service = self.settled(patience)
            if not (fields := edit(service)):
                return service
            if clashed and "template" not in fields:
                fields["template"] = self.stable_template(service)
            try:
                body = {**fields, "etag": service["etag"]}
                operation = self.google.call("run", "PATCH", self.path, body, {"updateMask": ",".join(fields)})
            except Rejected as error:
                # Even a change that leaves the template alone can clash with the revision that the template names.
                if error.status == "ALREADY_EXISTS" and not clashed:
                    clashed = True
                elif self.read()["etag"] == service["etag"]:
                    raise
            else:
                self._await(operation)
                return self.settled(patience)
        raise Outage(f"{self.path[3:]} keeps being changed by somebody else")

    def _await(self, operation: Json) -> None:
        name = operation["name"]
        latest = poll(
            lambda: self.google.call("run", "GET", f"v2/{name}"), lambda o: bool(o.get("done")), RECONCILE_SECONDS
        )
        if not latest.get("done"):
            raise Outage(f"Cloud Run did not finish changing {self.path[3:]} in {RECONCILE_SECONDS} s")


def short(name: str) -> str:
    return name.rpartition("/")[2]


def tag(revision: str) -> str:
    """Each revision has its own, so that an address can never reach the one before it."""
    return _TAG + hashlib.sha256(revision.encode()).hexdigest()[:6]


def shares(service: Json) -> dict[str, int]:
    """The revisions that really have traffic now."""
    percents: Counter[str] = Counter()
    for entry in service.get("trafficStatuses", []):
        percents[short(entry.get("revision") or service["latestReadyRevision"])] += entry.get("percent", 0)
    return dict(+percents)


def stable(service: Json) -> str:
    if not (percents := shares(service)):
        raise Outage(f"{service['name']} serves no revision", "Deploy any image that starts, as the infra module does.")
    return max(percents, key=lambda name: percents[name])


def own_url(service: Json, revision: str) -> str | None:
    return next((entry["uri"] for entry in service["trafficStatuses"] if entry.get("tag") == tag(revision)), None)


def split_by_others(service: Json) -> bool:
    percents = shares(service)
    return len(percents) > 1 and not all(own_url(service, revision) for revision in percents)


def traffic(service: Json, percents: Mapping[str, int]) -> list[Json]:
    """Every share is pinned by name: "latest", like an empty list, would hand the traffic to the next deploy."""
    by_name = "TRAFFIC_TARGET_ALLOCATION_TYPE_REVISION"
    ours = [{"type": by_name, "revision": name, "percent": share, "tag": tag(name)} for name, share in percents.items()]
    # A person's tag stays on the revision that it names now.
    theirs = [
        {"type": by_name, "revision": short(entry.get("revision") or service["latestReadyRevision"]), "tag": label}
        for entry in service.get("trafficStatuses", [])
        if (label := entry.get("tag")) and not label.startswith(_TAG)
    ]
    return ours + theirs


def routed(service: Json, percents: Mapping[str, int]) -> bool:
    """Whether both what was asked of Cloud Run and what it does are exactly this."""
    wanted = _entries(traffic(service, percents))
    return all(_entries(service.get(key, [])) == wanted for key in ("traffic", "trafficStatuses"))


def _entries(entries: list[Json]) -> set[tuple[str, int, str]]:
    return {(short(entry.get("revision", "")), entry.get("percent", 0), entry.get("tag", "")) for entry in entries}
