"""The cloud-run target. All of its state is the service's traffic: the stable revision is the one with the most."""

import os
import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime

from locum.rules.errors import BadInput, Outage, Refusal
from locum.rules.mandate import CloudRun, Release
from locum.system.workshop import Workshop
from locum.targets.cloud_run import services, templates
from locum.targets.cloud_run.api import ROOT, Google, Json
from locum.targets.cloud_run.build import build_image
from locum.targets.cloud_run.identity import Federation, identity_token
from locum.targets.cloud_run.services import Service
from locum.targets.protocol import Artefact, Revision

# A rollback does not wait long for some other change to finish.
PATIENCE = 30
_OPEN, _CLOSED = "INGRESS_TRAFFIC_ALL", "INGRESS_TRAFFIC_INTERNAL_ONLY"
_CONTAINER_FAILED = "HEALTH_CHECK_CONTAINER_ERROR"


class CloudRunTarget:
    def __init__(
        self,
        shop: Workshop,
        release: Release,
        settings: CloudRun,
        environment: Mapping[str, str] = os.environ,
        root: str = ROOT,
    ) -> None:
        self._shop, self._release, self._settings = shop, release, settings
        self._google = Google(Federation(settings, identity_token(settings.provider, environment), root), root)
        path = f"v2/projects/{settings.project}/locations/{settings.region}/services/{settings.service}"
        self._production, self._staging = Service(self._google, path), Service(self._google, f"{path}-staging")

    def address(self) -> str:
        return str(self._production.read()["uri"])

    def serving(self) -> Revision | None:
        service = self._production.settled(PATIENCE)
        name = services.stable(service)
        labels = self._production.revision(name).get("labels", {})
        if templates.PLACEHOLDER in labels:
            return None
        return Revision(name, labels.get(templates.COMMIT, ""), services.own_url(service, name) or service["uri"])

    def build(self, commit: str) -> Artefact:
        return build_image(self._google, self._shop.git, self._settings, self._release.dockerfile, commit)

    @contextmanager
    def stage(self, artefact: Artefact) -> Iterator[Revision]:
        production = self._production.stable_template(self._production.read())
        test_values = self._shop.project.env
        name = ""

        def deploy(service: Json) -> Json:
            nonlocal name
            account = service["template"].get("serviceAccount")
            if account in (None, production.get("serviceAccount"), self._settings.runtime_account):
                raise BadInput(f"{service['name']} needs a service account of its own, with no rights in production")
            name = _fresh_name(service, artefact.commit)
            template = templates.for_staging(production, account, self._release, self._settings, artefact, test_values)
            traffic = services.traffic(service, {name: 100})
            return {"template": template | {"revision": name}, "traffic": traffic, "ingress": _OPEN}

        self._require_public(self._staging)
        try:
            service = self._staging.change(deploy)
            yield _started(self._staging, service, name, artefact)
        finally:
            self._close_staging()

    def output(self, revision: Revision) -> str:
        return _log(self._staging.revision(revision.name))

    def start(self, artefact: Artefact, *, sabotaged: bool = False) -> Revision:
        name = ""

        def deploy(service: Json) -> Json:
            nonlocal name
            if len(services.shares(service)) > 1:
                raise Outage(f"the traffic of {service['name']} is already split", "Send it all to one revision.")
            if service.get("ingress", _OPEN) != _OPEN or service.get("defaultUriDisabled") or service.get("iapEnabled"):
                raise BadInput(f"the revisions of {service['name']} have no public address to probe")
            name = _fresh_name(service, artefact.commit)
            template = self._production.stable_template(service)
            template = templates.for_production(template, self._release, self._settings, artefact, sabotaged)
            traffic = services.traffic(service, {services.stable(service): 100, name: 0})
            return {"template": template | {"revision": name}, "traffic": traffic}

        self._require_public(self._production)
        service = self._production.change(deploy)
        return _started(self._production, service, name, artefact)

    @contextmanager
    def split(self, candidate: Revision, percent: int) -> Iterator[Callable[[], bool]]:
        """Cloud Run has no lease. What can be checked is that nobody else has moved the traffic."""
        try:
            given = self._route(lambda service: {services.stable(service): 100 - percent, candidate.name: percent})
            yield lambda: services.shares(self._production.read()) == given
        finally:
            self._back_to_stable()

    def promote(self, candidate: Revision) -> None:
        self._route(lambda _: {candidate.name: 100})

    def restore(self) -> None:
        self._back_to_stable()
        self._close_staging()

    def stop(self) -> None:
        raise BadInput("Locum does not take a Cloud Run service down", "An idle one scales to zero by itself.")

    def serving_seconds(self, start: datetime, end: datetime) -> float | None:
        """Billed instance time of production and staging. None if Cloud Monitoring has no figure (yet)."""
        name = self._settings.service
        query = {
            "filter": 'metric.type = "run.googleapis.com/container/billable_instance_time"'
            f' AND resource.labels.location = "{self._settings.region}"'
            f' AND resource.labels.service_name = one_of("{name}", "{name}-staging")',
            "interval.startTime": start.isoformat(),
            "interval.endTime": end.isoformat(),
        }
        seconds: list[float] = []
        while True:
            page = self._google.call(
                "monitoring", "GET", f"v3/projects/{self._settings.project}/timeSeries", None, query
            )
            seconds += [
                point["value"].get("doubleValue", 0) for row in page.get("timeSeries", []) for point in row["points"]
            ]
            if not page.get("nextPageToken"):
                return sum(seconds) if seconds else None
            query["pageToken"] = page["nextPageToken"]

    def _back_to_stable(self) -> None:
        # A split that a person made is theirs to end.
        self._route(lambda service: {} if services.split_by_others(service) else {services.stable(service): 100})

    def _route(self, choose: Callable[[Json], dict[str, int]]) -> dict[str, int]:
        percents: dict[str, int] = {}

        def edit(service: Json) -> Json:
            nonlocal percents
            if not (percents := choose(service)):
                return {}
            traffic = services.traffic(service, percents)
            # Left there, a drill's sabotage would be inherited by the next deploy that a person makes.
            if templates.DRILL in service["template"].get("labels", {}):
                return {"traffic": traffic, "template": self._production.stable_template(service)}
            return {} if services.routed(service, percents) else {"traffic": traffic}

        service = self._production.change(edit, PATIENCE)
        # The service's own condition can stay failed because of its last deploy, so only the traffic counts.
        if percents and services.shares(service) != percents:
            raise Outage(f"Cloud Run did not move the traffic: {_trouble(service)}")
        return percents

    def _close_staging(self) -> None:
        # It holds nothing of production's, and every round tries again.
        with suppress(Outage):
            self._staging.change(
                lambda service: {"ingress": _CLOSED} if service.get("ingress") == _OPEN else {}, PATIENCE
            )

    def _require_public(self, service: Service) -> None:
        """Otherwise Google's front end would refuse the probes, and the candidate would be blamed."""
        if not service.read().get("invokerIamDisabled"):
            bindings = self._google.call("run", "GET", f"{service.path}:getIamPolicy").get("bindings", [])
            if not any("allUsers" in binding.get("members", ()) for binding in bindings):
                raise BadInput(f"{service.path[3:]} asks its callers to sign in, so it cannot be probed")


def _fresh_name(service: Json, commit: str) -> str:
    """Cloud Run refuses a name that was ever used for other settings."""
    return f"{services.short(service['name'])}-{commit[:7]}-{secrets.token_hex(3)}"


def _started(owner: Service, service: Json, name: str, artefact: Artefact) -> Revision:
    revision = owner.revision(name)
    for condition in revision.get("conditions", []):
        if condition.get("state") == "CONDITION_FAILED" and condition.get("revisionReason") == _CONTAINER_FAILED:
            hint = f"{condition.get('message', '')}\n{_log(revision)}"
            raise Refusal("release.startup", "the container did not start and listen on its port", hint)
    if (url := services.own_url(service, name)) is None:
        raise Outage(f"Cloud Run did not start {name}: {_trouble(service)}")
    return Revision(name, artefact.commit, url)


def _log(revision: Json) -> str:
    return f"Its output is at {revision['logUri']}" if "logUri" in revision else ""


def _trouble(service: Json) -> str:
    return str(service.get("terminalCondition", {}).get("message", "it gave no reason"))
