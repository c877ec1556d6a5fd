"""A stand-in on loopback for the parts of Google Cloud that a release uses.

It keeps state, runs an image's CMD as a real process behind a weighted front end, and has Cloud Run's known traps.
Every request and reply is checked against the discovery documents; what fails that is listed in `complaints`.
"""

import copy
import hashlib
import http.client
import io
import itertools
import json
import socket
import subprocess
import sys
import tarfile
import time
from contextlib import ExitStack, closing
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest

from locum.rules.mandate import CloudRun
from locum.targets.cloud_run.target import CloudRunTarget
from tests.support import discovery
from tests.support.services import Service

PARENT = "projects/acme/locations/europe-west1"
SETTINGS = {
    "project": "acme",
    "region": "europe-west1",
    "service": "shop",
    "repository": "registry.example/acme/shop",
    "provider": "projects/123/locations/global/workloadIdentityPools/shop/providers/ci",
    "service_account": "shop-deploy@acme.iam.gserviceaccount.com",
}
LATEST = "TRAFFIC_TARGET_ALLOCATION_TYPE_LATEST"
CRASHED = {"revisionReason": "HEALTH_CHECK_CONTAINER_ERROR", "message": "The container failed to start and listen."}


def settings(**changes):
    return CloudRun(**SETTINGS | changes)


class Fault(Exception):
    def __init__(self, code, status, message=""):
        self.reply = code, json.dumps({"error": {"code": code, "status": status, "message": message}}).encode()


class GoogleCloud:
    def __init__(self, folder):
        self.folder, self.stack = folder, ExitStack()
        self.services, self.revisions, self.ports, self.tags = {}, {}, {}, {}
        self.objects, self.builds, self.images, self.pending = {}, {}, {}, {}
        self.calls, self.complaints, self.history = [], [], []
        self.before = {}  # method id: a function to run first, which may raise a Fault
        self.build_ending = self.start_ending = None
        self.secrets, self.policy, self.pages = {}, {}, [{}]
        self.unrouted = 0  # how many of a new address's first requests the front end fails
        self.touchy = False  # whether a change of traffic alone clashes with a named template
        self.url = self._serve(self._api)
        self.root = self.url + "/{api}"
        for name in ("shop", "shop-staging"):
            self._create(name)

    def close(self):
        self.stack.close()

    def target(self, shop, environment=None):
        environment = {"LOCUM_ID_TOKEN": "identity"} if environment is None else environment
        return CloudRunTarget(shop, shop.mandate.release, shop.mandate.release.cloud_run, environment, self.root)

    def shares(self, name="shop"):
        return {e["revision"]: e["percent"] for e in self.services[name]["trafficStatuses"] if e.get("percent")}

    def edit(self, name="shop", **fields):
        """A change made by a person."""
        self._change(name, fields)
        self._reconcile(name)

    def _serve(self, answer):
        return self.stack.enter_context(Service(answer)).url

    def _create(self, name):
        turns = itertools.count()

        def front(request):
            slots = [revision for revision, percent in self.shares(name).items() for _ in range(percent)]
            return self._forward(name, slots[next(turns) * 37 % 100], request)

        self.services[name] = {"name": f"{PARENT}/services/{name}", "uri": self._serve(front), "generation": "0"}
        container = {"image": "placeholder", "resources": {"limits": {"memory": "512Mi"}, "cpuIdle": True}}
        account = f"{name}@acme.iam.gserviceaccount.com"
        template = {"containers": [container], "serviceAccount": account, "labels": {"locum-placeholder": "true"}}
        self.edit(name, template=template, invokerIamDisabled=True, ingress="INGRESS_TRAFFIC_ALL")

    def _forward(self, name, revision, request):
        if self.services[name]["ingress"] != "INGRESS_TRAFFIC_ALL":
            return 404
        if revision not in self.ports:
            return 200, b"placeholder"
        try:
            with closing(http.client.HTTPConnection("127.0.0.1", self.ports[revision])) as connection:
                connection.request("GET", request.path)
                reply = connection.getresponse()
                return reply.status, reply.read()
        except OSError:
            return 503

    def _api(self, request):
        address = urlsplit(request.path)
        _, api, path = unquote(address.path).split("/", 2)
        query = dict(parse_qsl(address.query))
        try:
            method = discovery.method_at(api, request.command, path, query)
            body = self._body(api, method, request, query)
            name = "_".join(method["id"].split(".")[-2:])
            self.calls.append((name, path, body))
            tokens = {"sts": [None], "iamcredentials": ["Bearer job"]}.get(api, ["Bearer job", "Bearer account"])
            if request.headers["Authorization"] not in tokens:
                raise Fault(401, "UNAUTHENTICATED")
            self.before.get(name, lambda: None)()
            reply = getattr(self, f"_{name}")(path, query, body)
            discovery.check(api, method["response"], reply, "reply")
            return 200, json.dumps(reply).encode()
        except Fault as fault:
            return fault.reply
        except Exception as error:
            self.complaints.append(f"{request.command} {request.path}: {error!r}")
            return Fault(400, "INVALID_ARGUMENT", repr(error)).reply

    def _body(self, api, method, request, query):
        if "request" not in method or api == "storage":
            return request.body
        if api == "sts":  # OAuth's own spelling of the same fields
            form = parse_qsl(request.body.decode())
            body = {key[0] + key.title().replace("_", "")[1:]: value for key, value in form}
        elif "$alt" in query:  # the official client sends enums as numbers
            from google.cloud import run_v2

            body = json.loads(run_v2.Service.to_json(run_v2.Service.from_json(request.body), **AS_GOOGLE_WRITES))
        else:
            body = json.loads(request.body)
        discovery.check(api, method["request"], body)
        return body

    def _sts_token(self, path, query, body):
        assert body["audience"] == f"//iam.googleapis.com/{SETTINGS['provider']}"
        assert body["scope"].endswith("/cloud-platform")
        if body["subjectToken"] != "identity":
            raise Fault(400, "invalid_grant")
        return {"access_token": "job", "expires_in": 3600}

    def _serviceAccounts_generateAccessToken(self, path, query, body):  # noqa: N802
        return {"accessToken": "account"}

    def _objects_insert(self, path, query, body):
        self.objects[path.split("/")[-2], query["name"], "7"] = body
        return {"name": query["name"], "generation": "7"}

    def _builds_create(self, path, query, body):
        source = body["source"]["storageSource"]
        archive = self.objects[source["bucket"], source["object"], source["generation"]]
        number, digest = str(len(self.builds)), hashlib.sha256(archive).hexdigest()
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            tar.extractall(self.folder / digest, filter="data")
        recipe = next(word[7:] for word in body["steps"][0]["args"] if word.startswith("--file="))
        if (self.folder / digest / recipe).exists():
            command = json.loads((self.folder / digest / recipe).read_text().rpartition("CMD")[2])
            self.images[f"{body['images'][0].rpartition(':')[0]}@sha256:{digest}"] = self.folder / digest, command
            ending = {"status": "SUCCESS", "results": {"images": [{"digest": f"sha256:{digest}"}]}}
        else:
            ending = {"status": "FAILURE", "failureInfo": {"type": "USER_BUILD_STEP", "detail": "step 0 exited 1"}}
        self.builds[number] = iter([{"status": "WORKING"}, self.build_ending or ending])
        return {"name": f"operations/{number}", "metadata": {"build": {"id": number, "status": "QUEUED"}}}

    def _builds_get(self, path, query, body):
        return next(self.builds[path.rpartition("/")[2]])

    def _timeSeries_list(self, path, query, body):  # noqa: N802
        self.metrics_query = query
        return self.pages[int(query.get("pageToken", 0))]

    def _services_getIamPolicy(self, path, query, body):  # noqa: N802
        return self.policy

    def _services_get(self, path, query, body):
        if (name := path.rpartition("/")[2]) not in self.services:
            raise Fault(404, "NOT_FOUND")
        self._advance(name)
        return self.services[name]

    def _revisions_get(self, path, query, body):
        return self.revisions[path.rpartition("/")[2]]

    def _services_patch(self, path, query, body):
        name = path.rpartition("/")[2]
        if body["etag"] != self.services[name]["etag"]:
            raise Fault(409, "ABORTED", "The resource was modified.")
        fields = {key: body[key] for key in query["updateMask"].split(",")}
        if self.touchy and "template" not in fields and "revision" in self.services[name]["template"]:
            raise Fault(409, "ALREADY_EXISTS", "A revision with different configuration already exists.")
        self._change(name, fields)
        return {"name": f"{PARENT}/operations/{name}"}

    def _operations_get(self, path, query, body):
        self._advance(name := path.rpartition("/")[2])
        if name in self.pending:
            return {"name": path[3:]}
        service = {"@type": "type.googleapis.com/google.cloud.run.v2.Service", **self.services[name]}
        ending = {"error": {"code": 9}} if "message" in service["terminalCondition"] else {"response": service}
        return {"name": path[3:], "done": True, **ending}

    def _advance(self, name):
        """A change lands only at the second look."""
        if name in self.pending:
            self.pending[name] -= 1
            if not self.pending[name]:
                self._reconcile(name)

    def _change(self, name, fields):
        service = self.services[name]
        generation = str(int(service["generation"]) + 1)
        assert sum(entry.get("percent", 0) for entry in fields.get("traffic") or [{"percent": 100}]) == 100
        if "template" in fields and fields["template"] != service.get("template"):
            template = copy.deepcopy(fields["template"])
            revision = template.pop("revision", f"{name}-{generation:0>5}")
            if revision in self.revisions:
                raise Fault(409, "ALREADY_EXISTS", "A revision with different configuration already exists.")
            assert revision.startswith(f"{name}-")
            labels = template.get("labels", {})
            assert not any("googleapis.com" in key for key in {**labels, **template.get("annotations", {})})
            for resources in (container.get("resources", {"cpuIdle": True}) for container in template["containers"]):
                assert resources.get("cpuIdle") or resources["limits"]["memory"] not in ("128Mi", "256Mi")
            service["latestCreatedRevision"] = full = f"{service['name']}/revisions/{revision}"
            labels = labels | {"cloud.googleapis.com/location": "europe-west1"}
            self.revisions[revision] = template | {"name": full, "labels": labels, "logUri": "https://logs.example/1"}
        service.update(fields, generation=generation, etag=f'"{generation}"', reconciling=True)
        self.pending[name] = 2

    def _reconcile(self, name):
        service = self.services[name]
        del self.pending[name], service["reconciling"]
        newest = self.revisions[service["latestCreatedRevision"].rpartition("/")[2]]
        if "conditions" not in newest:
            failure = self.start_ending or self._start(newest)
            state = "CONDITION_FAILED" if failure else "CONDITION_SUCCEEDED"
            newest["conditions"] = [{"type": "Ready", "state": state, **(failure or {})}]
            if not failure:
                service["latestReadyRevision"] = newest["name"]
        # A failed deploy marks the service until the next one.
        service["terminalCondition"] = newest["conditions"][0]
        entries = copy.deepcopy(service.get("traffic") or [{"type": LATEST, "percent": 100}])
        for entry in entries:
            revision = entry.setdefault("revision", service["latestReadyRevision"].rpartition("/")[2])
            if self.revisions[revision]["conditions"][0]["state"] == "CONDITION_FAILED":
                return
            if not entry.get("percent"):
                entry.pop("percent", None)
            if "tag" in entry:
                entry["uri"] = self._tag_address(name, entry["tag"])
        service.update(trafficStatuses=entries, observedGeneration=service["generation"])
        self.history.append((name, self.shares(name)))

    def _tag_address(self, name, tag):
        def front(request):
            tagged = [entry["revision"] for entry in self.services[name]["trafficStatuses"] if entry.get("tag") == tag]
            if request.number <= self.unrouted:
                return 500
            return self._forward(name, tagged[0], request) if tagged else 404

        if (name, tag) not in self.tags:
            self.tags[name, tag] = self._serve(front)
        return self.tags[name, tag]

    def _start(self, revision):
        container = next((each for each in revision["containers"] if each.get("ports")), revision["containers"][0])
        if container["image"] == "placeholder":
            return None
        folder, command = self.images[container["image"]]
        with socket.create_server(("127.0.0.1", 0)) as spare:
            port = spare.getsockname()[1]
        env = {"PORT": str(port)}
        for variable in container.get("env", []):
            secret = variable.get("valueSource", {}).get("secretKeyRef", {}).get("secret")
            if secret and secret not in self.secrets:
                return {"reason": "SECRETS_ACCESS_CHECK_FAILED", "message": f"Secret {secret} was not found."}
            env[variable["name"]] = self.secrets[secret] if secret else variable["value"]
        program, *arguments = container.get("command") or command
        if program != "python3":
            return CRASHED
        process = subprocess.Popen([sys.executable, "-S", *arguments], cwd=folder, env=env, stderr=subprocess.DEVNULL)
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        while process.poll() is None:
            with socket.socket() as knock:
                if knock.connect_ex(("127.0.0.1", port)) == 0:
                    self.ports[revision["name"].rpartition("/")[2]] = port
                    return None
            time.sleep(0.01)
        return CRASHED


AS_GOOGLE_WRITES = {"use_integers_for_enums": False, "always_print_fields_with_no_presence": False}


@pytest.fixture
def cloud(tmp_path, monkeypatch):
    """The stand-in. While it is in use, this process can look up and connect to nothing but 127.0.0.1."""

    def only_loopback(real, host_of):
        def guarded(*args, **options):
            assert host_of(args) in ("127.0.0.1", b"127.0.0.1"), f"a test tried to reach {host_of(args)}"
            return real(*args, **options)

        return guarded

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback(socket.getaddrinfo, lambda args: args[0]))
    for name in ("connect", "connect_ex"):
        monkeypatch.setattr(socket.socket, name, only_loopback(getattr(socket.socket, name), lambda args: args[1][0]))
    monkeypatch.setenv("NO_GCE_CHECK", "true")
    with closing(GoogleCloud(tmp_path / "images")) as stand_in:
        for name in ("GCE_METADATA_HOST", "GCE_METADATA_IP"):
            monkeypatch.setenv(name, urlsplit(stand_in.url).netloc)
        yield stand_in
    assert not stand_in.complaints
