"""Revision templates.

A service keeps the template of its last deploy, even one that failed or was sabotaged. So settings are taken from
the serving revision, and the service's template only tells which further fields exist.
"""

import copy
from collections.abc import Mapping

from locum.rules.mandate import CloudRun, Release
from locum.targets.cloud_run.api import Json
from locum.targets.protocol import Artefact

COMMIT, DRILL, PLACEHOLDER = "locum-commit", "locum-drill", "locum-placeholder"
NEVER_STARTS = "/locum-drill-never-starts"
_DECLARED = "locum-variables"
_SQL = "cloudsql"

_SETTINGS = {
    "ambientNetworking",
    "annotations",
    "containers",
    "encryptionKey",
    "encryptionKeyRevocationAction",
    "encryptionKeyShutdownDuration",
    "executionEnvironment",
    "gpuZonalRedundancyDisabled",
    "labels",
    "maxInstanceRequestConcurrency",
    "nodeSelector",
    "sandboxes",
    "scaling",
    "serviceAccount",
    "serviceMesh",
    "sessionAffinity",
    "timeout",
    "volumes",
    "vpcAccess",
    "workloadIdentityConfig",
}
# Revisions report these, and templates that carry them are rejected.
_SYSTEM = ("run.googleapis.com", "cloud.googleapis.com", "serving.knative.dev", "autoscaling.knative.dev")
# How the old image was made, which says nothing about the new one.
_SOURCE = ("baseImageUri", "buildConfig", "buildInfo", "sourceCode")


def copy_of(revision: Json, current: Json) -> Json:
    """A template that would make `revision` again. `current` is the service's template."""
    template = {key: copy.deepcopy(revision[key]) for key in (_SETTINGS | current.keys()) & revision.keys()}
    for key in ("labels", "annotations"):
        marks = template.get(key, {})
        template[key] = {name: value for name, value in marks.items() if not name.partition("/")[0].endswith(_SYSTEM)}
    if current.get("healthCheckDisabled"):  # revisions do not report it
        template["healthCheckDisabled"] = True
    return template


def for_production(template: Json, release: Release, settings: CloudRun, artefact: Artefact, sabotaged: bool) -> Json:
    secrets = {
        name: {"valueSource": {"secretKeyRef": {"secret": f"{settings.service}-{name}", "version": "latest"}}}
        for name in release.secrets
    }
    container = _put_in(template, release, settings, artefact, secrets)
    if settings.runtime_account:
        template["serviceAccount"] = settings.runtime_account
    if settings.cloud_sql:
        volumes = template.setdefault("volumes", [])
        volume = next((volume for volume in volumes if "cloudSqlInstance" in volume), None)
        if volume is None:
            volumes.append(volume := {"name": _SQL})
        volume["cloudSqlInstance"] = {"instances": list(settings.cloud_sql)}
        mounts = container.setdefault("volumeMounts", [])
        if all(mount["name"] != volume["name"] for mount in mounts):
            mounts.append({"name": volume["name"], "mountPath": f"/{_SQL}"})
    if sabotaged:
        container["command"] = [NEVER_STARTS]
        template["labels"][DRILL] = "true"
    return template


def for_staging(
    production: Json,
    account: str,
    release: Release,
    settings: CloudRun,
    artefact: Artefact,
    test_values: Mapping[str, str],
) -> Json:
    """Starts the image as production would, with none of its variables, volumes, networks or rights."""
    main = _main(production)
    container: Json = {key: main[key] for key in ("command", "args", "workingDir", "ports") if key in main}
    if limits := main.get("resources", {}).get("limits"):
        container["resources"] = {"limits": limits, "cpuIdle": True}
    scaling = {"minInstanceCount": 0, "maxInstanceCount": 1}
    template = {
        "serviceAccount": account,
        "scaling": scaling,
        "containers": [container],
        "labels": {},
        "annotations": {},
    }
    secrets = {name: {"value": test_values[name]} for name in release.secrets if name in test_values}
    _put_in(template, release, settings, artefact, secrets)
    return template


def _put_in(
    template: Json, release: Release, settings: CloudRun, artefact: Artefact, secrets: Mapping[str, Json]
) -> Json:
    container = _main(template)
    for key in _SOURCE:
        container.pop(key, None)
    container["image"] = artefact.location
    declared = {name: {"value": value} for name, value in {**release.env, "LOCUM_COMMIT": artefact.commit}.items()}
    variables = {**declared, **secrets}
    # A variable that has left the mandate leaves the service. One that a person set there stays.
    replaced = {*variables, *template["annotations"].get(_DECLARED, "").split()}
    kept = [variable for variable in container.get("env", []) if variable["name"] not in replaced]
    container["env"] = [*kept, *({"name": name, **source} for name, source in variables.items())]
    template["annotations"][_DECLARED] = " ".join(variables)
    if limits := {key: value for key, value in (("cpu", settings.cpu), ("memory", settings.memory)) if value}:
        # cpuIdle is true by default only while there are no resources at all.
        resources = container.setdefault("resources", {"cpuIdle": True})
        resources["limits"] = {**resources.get("limits", {}), **limits}
    template["labels"].pop(PLACEHOLDER, None)
    template["labels"][COMMIT] = artefact.commit
    return container


def _main(template: Json) -> Json:
    """The container that takes the requests; the others are sidecars."""
    containers: list[Json] = template["containers"]
    return next((container for container in containers if container.get("ports")), containers[0])
