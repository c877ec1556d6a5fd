import copy
import json
from datetime import UTC, datetime
from urllib.parse import parse_qs, urlsplit

import httpx
import msgspec
import pytest
import stamina

from locum.release import rollout
from locum.release.rollout import roll_out
from locum.rules.errors import BadInput, Outage, Refusal
from locum.rules.mandate import Project, Release
from locum.system import http
from locum.targets import open_target
from locum.targets.cloud_run import api, identity, templates
from locum.targets.cloud_run.target import CloudRunTarget
from tests.support import discovery
from tests.support.google import PARENT, SETTINGS, Fault, cloud, settings  # noqa: F401
from tests.support.repository import a_mandate
from tests.support.services import Service
from tests.support.shop import shop

pytestmark = pytest.mark.slow

BY_NAME = "TRAFFIC_TARGET_ALLOCATION_TYPE_REVISION"


class Site:
    def __init__(self, cloud, repository):  # noqa: F811
        self.cloud, self.repository = cloud, repository
        self.release = Release(target="cloud-run", cloud_run=settings(), hold="0s", probes=20, startup="5s")

    def set(self, **changes):
        self.release = msgspec.structs.replace(self.release, **changes)

    def target(self, environment=None):
        mandate = a_mandate(release=self.release, project=Project(env={"KEY": "for-tests"}))
        return self.cloud.target(self.repository.workshop(mandate), environment)

    def ship(self, files, drill=False):
        return roll_out(self.target(), self.release, self.repository.commit(files), permit=lambda: None, drill=drill)

    def started(self, name, **options):
        target = self.target()
        return target.start(target.build(self.repository.commit(shop(name))), **options)

    def go_live(self, name):
        self.target().promote(revision := self.started(name))
        return revision

    def deploy_by_hand(self, revision, change):
        """A person copies a revision with some change, and sends all the traffic to the latest."""
        template = templates.copy_of(self.cloud.revisions[revision.name], {})
        change(template)
        self.cloud.edit(template=template, traffic=[])

    @property
    def live(self):
        (name,) = self.cloud.shares()
        return self.cloud.revisions[name]

    def sent(self, service="shop"):
        return [body for name, path, body in self.cloud.calls if name == "services_patch" and path.endswith(service)]


@pytest.fixture
def site(cloud, repository, monkeypatch):  # noqa: F811
    monkeypatch.setattr(rollout, "FIRST_HOLD", 0)
    monkeypatch.setattr(api, "LONGEST_PAUSE", 0)
    with stamina.set_testing(True, attempts=3, cap=True):
        yield Site(cloud, repository)


def variables(revision):
    return {variable["name"]: variable.get("value") for variable in revision["containers"][0]["env"]}


def test_one_image_goes_by_digest_through_staging_no_traffic_a_tenth_and_everything(site):
    old = site.go_live("one").name
    site.cloud.history.clear()
    site.cloud.pages = [{"timeSeries": [{"points": [{"value": {"doubleValue": 41.6}}]}]}]
    result = site.ship(shop("two"))
    assert result.serving_seconds == 42
    new = result.revision
    shares = [shares for name, shares in site.cloud.history if name == "shop"]
    assert shares == [{old: 100}, {old: 90, new: 10}, {new: 100}]
    (staged,) = site.cloud.shares("shop-staging")
    images = {site.cloud.revisions[name]["containers"][0]["image"] for name in (staged, new)}
    assert images == {f"registry.example/acme/shop/shop@{result.digest}"}
    assert all(body["etag"] and {entry["type"] for entry in body["traffic"]} == {BY_NAME} for body in site.sent())


def test_a_new_address_that_the_front_end_has_not_routed_yet_is_no_false_alarm(site):
    site.go_live("one")
    site.cloud.unrouted = 5
    assert site.ship(shop("two")).verdict == "promote"


def test_the_build_holds_the_whole_commit_and_nothing_else(site):
    commit = site.repository.commit(shop("one") | {".gitattributes": "* export-ignore\n"})
    site.repository.write({"uncommitted": "x", "app.py": "x"})
    assert set(site.target().build(commit).files) == {".gitattributes", "Dockerfile", "app.py"}
    order = next(body for name, _, body in site.cloud.calls if name == "builds_create")
    assert order["serviceAccount"].endswith("/shop-build@acme.iam.gserviceaccount.com")


def test_a_dockerfile_that_does_not_build_is_the_candidates_fault(site):
    result = site.ship({"app.py": ""})
    assert (result.verdict, result.step, result.output) == ("roll-back", "build", "step 0 exited 1")


@pytest.mark.parametrize(
    "ending",
    [
        *({"status": status} for status in ("INTERNAL_ERROR", "TIMEOUT", "CANCELLED", "EXPIRED")),
        {"status": "FAILURE", "failureInfo": {"type": "PUSH_NOT_AUTHORIZED"}},
    ],
    ids=str,
)
def test_cloud_builds_own_failures_are_outages(site, ending):
    site.cloud.build_ending = ending
    with pytest.raises(Outage, match="Cloud Build"):
        site.ship(shop("one"))


def test_a_revision_that_the_platform_could_not_start_is_not_blamed(site):
    site.cloud.start_ending = {"reason": "INTERNAL", "message": "Quota exceeded."}
    with pytest.raises(Outage, match="Quota exceeded"):
        site.ship(shop("one"))


def test_a_missing_secret_is_named_and_not_blamed_on_the_candidate(site):
    old = site.go_live("one")
    site.set(secrets=("KEY",))
    with pytest.raises(Outage, match="shop-KEY"):
        site.ship(shop("two"))
    assert [entry["revision"] for entry in site.cloud.services["shop"]["traffic"]] == [old.name]


def test_staging_has_none_of_productions_secrets_database_network_or_rights(site):
    site.cloud.secrets["shop-KEY"] = "hunter2"
    site.set(secrets=("KEY",), env={"MODE": "live"}, cloud_run=settings(cloud_sql=("acme:europe-west1:db",)))

    def by_hand(template):
        template["vpcAccess"] = {"connector": "private"}
        template["containers"][0]["env"].append({"name": "PASSWORD", "value": "swordfish"})

    site.deploy_by_hand(site.go_live("one"), by_hand)
    assert site.ship(shop("two")).verdict == "promote"
    assert httpx.get(site.target().address() + "/env/KEY").text == "hunter2"
    assert site.live["volumes"] == [{"name": "cloudsql", "cloudSqlInstance": {"instances": ["acme:europe-west1:db"]}}]
    assert site.live["containers"][0]["volumeMounts"] == [{"name": "cloudsql", "mountPath": "/cloudsql"}]
    assert "hunter2" not in json.dumps(site.sent())
    staging = json.dumps(site.sent("shop-staging"))
    assert "MODE" in staging
    assert "for-tests" in staging
    assert not [word for word in ("shop-KEY", "swordfish", "cloudsql", "private", "shop@acme") if word in staging]
    assert httpx.get(site.cloud.services["shop-staging"]["uri"]).status_code == 404


def test_staging_is_refused_if_it_would_run_with_productions_account(site):
    site.cloud.services["shop-staging"]["template"]["serviceAccount"] = "shop@acme.iam.gserviceaccount.com"
    with pytest.raises(BadInput, match="account of its own"):
        site.ship(shop("one"))


def test_a_persons_settings_and_fields_that_locum_does_not_know_are_kept(site):
    def by_hand(template):
        template.update(futureSetting={"on": True}, timeout="17s", scaling={"minInstanceCount": 2})
        template["containers"][0].update(futureProbe=1, ports=[{"containerPort": 80}])
        template["containers"][0]["resources"] = {"limits": {"memory": "2Gi"}}
        template["containers"].insert(0, {"image": "sidecar"})

    site.deploy_by_hand(site.go_live("one"), by_hand)
    before = copy.deepcopy(site.live)
    site.go_live("two")
    for key in ("futureSetting", "timeout", "scaling", "serviceAccount"):
        assert site.live[key] == before[key]
    sidecar, main = site.live["containers"]
    assert (sidecar, main["futureProbe"], main["resources"]) == ({"image": "sidecar"}, 1, {"limits": {"memory": "2Gi"}})
    assert main["image"] != before["containers"][1]["image"]


def test_the_settings_of_a_failed_deploy_are_not_inherited(site):
    site.go_live("one")
    site.set(env={"BAD": "1"}, cloud_run=settings(memory="8Gi"))
    site.started("two")
    site.target().restore()
    site.set(env={}, cloud_run=settings())
    site.go_live("three")
    assert "BAD" not in variables(site.live)
    assert site.live["containers"][0]["resources"]["limits"] == {"memory": "512Mi"}


def test_a_variable_that_leaves_the_mandate_leaves_the_service(site):
    site.set(env={"OLD": "1"})
    site.deploy_by_hand(site.go_live("one"), lambda t: t["containers"][0]["env"].append({"name": "OWN", "value": "2"}))
    site.set(env={})
    revision = site.go_live("two")
    assert variables(site.live) == {"OWN": "2", "LOCUM_COMMIT": revision.commit}


def test_setting_a_small_memory_limit_keeps_the_cpu_idle_between_requests(site):
    site.deploy_by_hand(site.go_live("one"), lambda template: template["containers"][0].pop("resources"))
    site.set(cloud_run=settings(memory="256Mi"))
    site.go_live("two")
    assert site.live["containers"][0]["resources"] == {"limits": {"memory": "256Mi"}, "cpuIdle": True}


def test_a_drill_that_is_cut_short_leaves_no_setting_for_a_persons_next_deploy(site):
    old = site.go_live("one")
    with pytest.raises(Refusal, match="did not start"):
        site.started("one", sabotaged=True)
    assert templates.NEVER_STARTS in json.dumps(site.cloud.services["shop"]["template"])
    site.target().restore()
    assert "drill" not in json.dumps(site.cloud.services["shop"])
    assert site.target().serving() == old


def test_a_rollback_works_when_cloud_run_takes_it_for_a_clash_of_names(site):
    old = site.go_live("one")
    site.cloud.touchy = True
    assert site.ship(shop("two", fails="Page.served > 4")).verdict == "roll-back"
    assert site.cloud.shares() == {old.name: 100}
    assert site.cloud.services["shop-staging"]["ingress"] == "INGRESS_TRAFFIC_INTERNAL_ONLY"


def test_a_change_made_at_the_same_moment_is_not_overwritten(site):
    old = site.go_live("one")

    def get_in_first():
        site.cloud.before.clear()
        tagged = {"type": BY_NAME, "revision": old.name, "tag": "review"}
        site.cloud.edit(traffic=[*site.cloud.services["shop"]["traffic"], tagged])

    site.cloud.before["services_patch"] = get_in_first
    new = site.go_live("two")
    assert site.cloud.shares() == {new.name: 100}
    assert {"type": BY_NAME, "revision": old.name, "tag": "review"} in site.cloud.services["shop"]["traffic"]


def test_the_next_round_undoes_an_abandoned_split(site):
    old, new = site.go_live("one"), site.started("two")
    abandoned = site.target().split(new, 10)
    abandoned.__enter__()
    assert site.cloud.shares() == {old.name: 90, new.name: 10}
    assert site.target().serving() == old
    site.target().restore()
    assert site.cloud.shares() == {old.name: 100}
    assert httpx.get(new.url).status_code == 404
    changes = len(site.sent())
    site.target().restore()
    assert len(site.sent()) == changes


def test_a_person_who_moves_the_traffic_ends_the_hold_and_keeps_their_choice(site):
    first = site.go_live("one")
    site.go_live("two")
    with site.target().split(site.started("three"), 10) as renew:
        assert renew()
        site.cloud.edit(traffic=[{"type": BY_NAME, "revision": first.name, "percent": 100}])
        assert not renew()
    assert site.cloud.shares() == {first.name: 100}


def test_a_persons_own_split_is_left_alone(site):
    halves = {site.go_live(name).name: 50 for name in ("one", "two")}
    site.cloud.edit(traffic=[{"type": BY_NAME, "revision": name, "percent": 50} for name in halves])
    with pytest.raises(Outage, match="already split"):
        site.ship(shop("three"))
    assert site.cloud.shares() == halves


def test_a_refused_change_is_an_outage_that_gives_googles_reason(site):
    def deny():
        raise Fault(403, "PERMISSION_DENIED", "Permission 'run.services.update' denied")

    site.cloud.before["services_patch"] = deny
    with pytest.raises(Outage, match=r"run\.services\.update"):
        site.target().restore()


def test_a_service_that_cannot_be_probed_is_named_instead_of_blaming_the_candidate(site):
    site.cloud.edit(invokerIamDisabled=False)
    with pytest.raises(BadInput, match="sign in"):
        site.started("one")
    site.cloud.policy = {"bindings": [{"role": "roles/run.invoker", "members": ["allUsers"]}]}
    site.go_live("one")
    site.cloud.edit(ingress="INGRESS_TRAFFIC_INTERNAL_LOAD_BALANCER")
    with pytest.raises(BadInput, match="no public address"):
        site.started("two")


def test_a_missing_service_is_named(site):
    site.set(cloud_run=settings(service="shpo"))
    with pytest.raises(BadInput, match="services/shpo"):
        site.target().serving()


def test_serving_time_adds_up_every_page_and_no_figure_is_not_zero(site):
    start, end = datetime(2027, 1, 1, tzinfo=UTC), datetime(2027, 1, 2, tzinfo=UTC)
    assert site.target().serving_seconds(start, end) is None
    rows = [{"points": [{"value": {"doubleValue": seconds}} for seconds in (1.5, 2)]}]
    site.cloud.pages = [{"timeSeries": rows, "nextPageToken": "1"}, {"timeSeries": rows}]
    assert site.target().serving_seconds(start, end) == 7
    assert site.cloud.metrics_query["interval.endTime"] == "2027-01-02T00:00:00+00:00"


@pytest.mark.parametrize("account", [SETTINGS["service_account"], None])
def test_the_jobs_identity_is_exchanged_once(site, account):
    site.set(cloud_run=settings(service_account=account))
    target = site.target()
    assert target.address() == target.address()
    exchange = ["sts_token", "serviceAccounts_generateAccessToken"] if account else ["sts_token"]
    assert [name for name, *_ in site.cloud.calls] == [*exchange, "services_get", "services_get"]


def test_a_token_that_cannot_be_renewed_is_used_while_it_lasts(site, monkeypatch):
    def deny():
        raise Fault(403, "PERMISSION_DENIED")

    target = site.target()
    address = target.address()
    site.cloud.before["serviceAccounts_generateAccessToken"] = deny
    monkeypatch.setattr(identity, "RENEW_AFTER", 0)
    assert target.address() == address
    monkeypatch.setattr(identity, "LIFETIME", 0)
    with pytest.raises(Outage, match="generateAccessToken"):
        target.address()


def test_on_github_the_identity_token_is_asked_for(site):
    with Service(lambda request: (200, b'{"value": "identity"}')) as github:
        environment = {"ACTIONS_ID_TOKEN_REQUEST_URL": github.url + "/?v=2", "ACTIONS_ID_TOKEN_REQUEST_TOKEN": "t"}
        assert site.target(environment).address()
    (request,) = github.asked
    assert request.headers["Authorization"] == "Bearer t"
    audience = f"https://iam.googleapis.com/{SETTINGS['provider']}"
    assert parse_qs(urlsplit(request.path).query) == {"v": ["2"], "audience": [audience]}


def test_without_a_jobs_identity_no_other_credential_is_looked_for(site):
    with pytest.raises(BadInput, match="identity token"):
        site.target({"GOOGLE_APPLICATION_CREDENTIALS": "key.json"})
    assert not site.cloud.calls


def test_a_rejected_identity_is_not_repeated_in_the_error(site):
    with pytest.raises(Outage, match="did not accept") as caught:
        site.target({"LOCUM_ID_TOKEN": "forged-token"}).address()
    assert "forged-token" not in str(caught.value)


@pytest.mark.parametrize("name", discovery.VERSIONS)
def test_the_default_addresses_are_those_of_the_discovery_documents(name):
    assert api.ROOT.format(api=name) + "/" == discovery.document(name)["rootUrl"]


def test_every_setting_that_a_revision_shares_with_a_template_is_copied():
    schemas = discovery.document("run")["schemas"]
    revision, template = (schemas[f"GoogleCloudRunV2Revision{end}"]["properties"] for end in ("", "Template"))
    copied = templates.copy_of({key: {} for key in revision}, {})
    assert copied.keys() == (revision.keys() & template.keys()) - {"client", "clientVersion"}


@pytest.mark.parametrize("body", [{"trafic": []}, {"traffic": [{"percent": "10"}]}, {"ingress": "ALL"}])
def test_the_stand_in_rejects_what_the_discovery_document_does_not_allow(site, body):
    google = api.Google(lambda: "job", site.cloud.root)
    with pytest.raises(Outage):
        google.call("run", "PATCH", f"v2/{PARENT}/services/shop", body)
    assert "body" in site.cloud.complaints.pop()


def test_googles_own_client_agrees_with_the_stand_in_and_with_locum(site):
    from google.cloud import run_v2
    from google.oauth2.credentials import Credentials

    site.cloud.secrets["shop-KEY"] = "x"
    site.set(secrets=("KEY",), cloud_run=settings(cloud_sql=("acme:europe-west1:db",), cpu="2"))
    old = site.go_live("one")
    new = site.ship(shop("two")).revision
    for message in (*site.sent(), *site.sent("shop-staging"), *site.cloud.services.values()):
        run_v2.Service.from_json(json.dumps(message), ignore_unknown_fields=False)
    for revision in site.cloud.revisions.values():
        run_v2.Revision.from_json(json.dumps(revision), ignore_unknown_fields=False)

    options = {"api_endpoint": site.cloud.root.format(api="run")}
    client = run_v2.ServicesClient(credentials=Credentials("job"), transport="rest", client_options=options)
    service = client.get_service(name=f"{PARENT}/services/shop")
    assert [(entry.revision, entry.percent) for entry in service.traffic_statuses] == [(new, 100)]
    service.traffic = [run_v2.TrafficTarget(type_=BY_NAME, revision=old.name, percent=100)]
    changed = client.update_service(service=service, update_mask={"paths": ["traffic"]}).result(30)
    assert changed.traffic_statuses[0].revision == site.target().serving().name == old.name


def test_the_mandate_chooses_the_target_and_opening_it_calls_nothing(site, monkeypatch):
    monkeypatch.setenv("LOCUM_ID_TOKEN", "identity")
    monkeypatch.setattr(http, "request", None)
    shop = site.repository.workshop(a_mandate(release=site.release))
    assert isinstance(open_target(shop, site.repository.path), CloudRunTarget)
    with pytest.raises(BadInput, match="no service"):
        open_target(site.repository.workshop(a_mandate()), site.repository.path)
