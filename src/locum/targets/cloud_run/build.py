"""A commit becomes an image on Cloud Build."""

import hashlib
import io
import tarfile

from locum.rules.errors import Outage, Refusal
from locum.rules.mandate import CloudRun
from locum.system import folders
from locum.system.git import Git
from locum.targets.cloud_run.api import Google, poll
from locum.targets.protocol import Artefact

BUILDER = "docker:24-cli"
BUILD_SECONDS, QUEUE_SECONDS = 1800, 600
_UNDER_WAY = {"STATUS_UNKNOWN", "PENDING", "QUEUED", "WORKING"}


def build_image(google: Google, git: Git, settings: CloudRun, dockerfile: str, commit: str) -> Artefact:
    archive = _archive(git, commit)
    files = _hashes(archive)
    bucket, name = f"{settings.project}-{settings.service}-source", f"{commit}.tar.gz"
    stored = google.call(
        "storage", "POST", f"upload/storage/v1/b/{bucket}/o", archive, {"uploadType": "media", "name": name}
    )
    image = f"{settings.repository}/{settings.service}"
    # Cloud Build reads a dollar sign as the start of a substitution.
    arguments = [f"--file={dockerfile.replace('$', '$$')}", f"--build-arg=LOCUM_COMMIT={commit}"]
    builder = f"{settings.service}-build@{settings.project}.iam.gserviceaccount.com"
    order = {
        "source": {"storageSource": {"bucket": bucket, "object": name, "generation": stored["generation"]}},
        "steps": [
            {"name": BUILDER, "entrypoint": "docker", "args": ["build", *arguments, f"--tag={image}:{commit}", "."]}
        ],
        "images": [f"{image}:{commit}"],
        # The Dockerfile runs the project's code, so it gets an account that can do nothing but build.
        "serviceAccount": f"projects/{settings.project}/serviceAccounts/{builder}",
        "options": {"logging": "CLOUD_LOGGING_ONLY"},
        "timeout": f"{BUILD_SECONDS}s",
    }
    builds = f"v1/projects/{settings.project}/locations/{settings.region}/builds"
    started = google.call("cloudbuild", "POST", builds, order, attempts=1)["metadata"]["build"]
    build = poll(
        lambda: google.call("cloudbuild", "GET", f"{builds}/{started['id']}"),
        lambda build: build.get("status", "STATUS_UNKNOWN") not in _UNDER_WAY,
        BUILD_SECONDS + QUEUE_SECONDS,
    )
    if build.get("status") == "SUCCESS":
        digest = build["results"]["images"][0]["digest"]
        return Artefact(commit, f"{image}@{digest}", digest, files)
    failure = build.get("failureInfo", {})
    hint = f"{failure.get('detail') or build.get('statusDetail', '')}\n{build.get('logUrl', '')}".strip()
    if failure.get("type") == "USER_BUILD_STEP":
        raise Refusal("release.dockerfile", f"{dockerfile} did not build", hint)
    raise Outage(f"Cloud Build gave no image: {failure.get('type') or build.get('status')}", hint)


def _archive(git: Git, commit: str) -> bytes:
    # Attributes are read from an empty folder: with the commit's own, `export-ignore` would leave out tested files.
    with folders.scratch("archive") as empty:
        nowhere = {"GIT_WORK_TREE": str(empty), "GIT_INDEX_FILE": str(empty / "index")}
        return git.run("archive", "--format=tar.gz", "--worktree-attributes", "--end-of-options", commit, env=nowhere)


def _hashes(archive: bytes) -> dict[str, str]:
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        contents = ((member.name, tar.extractfile(member)) for member in tar if member.isfile())
        return {name: hashlib.sha256(content.read()).hexdigest() for name, content in contents if content}
