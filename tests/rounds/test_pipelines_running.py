"""The generated GitLab CI, run by gitlab-ci-local."""

import json
import re
from datetime import date

import pytest

from locum.rounds.fitting.hosting import initialise_for
from locum.system.signing import key_path
from tests.support.hosts import hosted_project
from tests.support.pipelines import SOURCE, gitlab_ci_local, quick_install
from tests.support.practice import Practice
from tests.support.repository import ADA

pytestmark = pytest.mark.slow

OWN_CI = "stages: [ship]\ndefault:\n  before_script: [exit 1]\ndeploy:\n  stage: ship\n  script: echo deploy\n"
APPROVALS = ".gitlab/locum/approvals.yml"
TODAY = date(2027, 1, 4)


def variables(**values):
    given = {"CI_COMMIT_BRANCH": "main", "CI_DEFAULT_BRANCH": "main"} | values
    return [word for name, value in given.items() for word in ("--variable", f"{name}={value}")]


def test_each_kind_of_pipeline_has_the_right_jobs_beside_the_projects_own(repository):
    repository.commit({".gitlab-ci.yml": OWN_CI})
    initialise_for(repository.path, "gitlab", SOURCE, TODAY)
    repository.commit()

    def jobs(**values):
        done = gitlab_ci_local(
            repository.path, "--file", ".gitlab/locum/entry.yml", "--list-json", *variables(**values)
        )
        assert done.returncode == 0, done.stderr
        return {job["name"] for job in json.loads(done.stdout[done.stdout.index("[\n  {") :]) if job["when"] != "never"}

    assert jobs(CI_PIPELINE_SOURCE="schedule", CI_PIPELINE_SCHEDULE_DESCRIPTION="Locum rounds") == {"locum-round"}
    assert jobs(CI_PIPELINE_SOURCE="push") == {"deploy", "locum-scanners"}
    assert jobs(CI_PIPELINE_SOURCE="push", CI_COMMIT_BRANCH="topic") == {"deploy", "locum-check"}


def test_rounds_that_keep_nothing_take_an_upgrade_through_approval_to_a_merge(practice, index, tmp_path):
    with hosted_project("gitlab", tmp_path) as project:
        terms = {"powers": 'dependency-patch = "assisted"', "maintainers": [ADA, "@ada"], "silence": "0d"}
        practice.furnish(index, more=project.table(), **terms)
        initialise_for(practice.path, "gitlab", SOURCE, TODAY)
        practice.commit({".gitlab/locum/install.sh": quick_install(tmp_path / "jobs")})
        practice.git("push", "--quiet", project.url_for("ada"), "main")
        ledger, witness = (
            key_path(role, getattr(practice.keys, role)).read_text().split()[3] for role in ("ledger", "witness")
        )
        secrets = {
            "LOCUM_FORGE_TOKEN": {"values": {"locum/ledger/*": project.token}},
            "LOCUM_LEDGER_KEY": {"values": {"locum/ledger/*": ledger}},
            "LOCUM_WITNESS_KEY": {"values": {"locum/witness": witness}},
        }

        def clone(name):
            # As a job's own token does, this one reads the project and cannot write to it.
            practice.git("clone", "--quiet", project.url_for("mallory"), tmp_path / name)
            return Practice(tmp_path / name)

        def run(place, file, *arguments):
            done = gitlab_ci_local(place.path, "--file", f".gitlab/locum/{file}", *arguments, variables=secrets)
            assert not any(secret in done.stdout + done.stderr for secret in (ledger, witness, project.token))
            return done.returncode, done.stdout + done.stderr

        first = clone("first")
        status, said = run(first, "round.yml", *variables())
        assert status == 0, said
        assert sorted((tmp_path / "jobs/given").read_text().splitlines()) == [
            "locum-land LOCUM_FORGE_TOKEN LOCUM_LEDGER_KEY",
            "locum-logbook",
            "locum-test",
            "locum-verify",
            "locum-witness LOCUM_WITNESS_KEY",
        ]
        assert (project.tip(), [item.state for item in project.items("request")]) == (practice.tip(), ["open"])

        [job] = re.findall(r"(?m)^(locum-approve alpha-1 .*):$", (first.path / APPROVALS).read_text())
        starter = variables(GITLAB_USER_LOGIN="ada", GITLAB_USER_ID=project.accounts["ada"].id)
        status, said = run(first, "approvals.yml", job, *starter)
        assert (status, "Approved" in said) == (0, True), said

        # The second round's test stage fails, as it does when some other case meets an outage.
        second = clone("second")
        stage = "locum run --stage test --handoff .gitlab/locum/handoff"
        rounds = second.path / ".gitlab/locum/round.yml"
        rounds.write_text(rounds.read_text().replace(stage, f"{stage}; exit 2"))
        status, said = run(second, "round.yml", *variables())
        assert (status, [item.state for item in project.items("request")]) == (1, ["merged"]), said
        assert "The ledger verifies" in said
        assert "alpha-1" in (second.path / "public/index.html").read_text()
        assert "locum-approve" not in (second.path / APPROVALS).read_text()
        assert clone("after").landed() == ["Upgrade alpha from 1.0.0 to 1.0.1"]
