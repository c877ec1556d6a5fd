import base64
import os
import socket
from ipaddress import ip_address

import pytest

from locum.rules.errors import BadInput, Outage
from locum.rules.mandate import Project
from locum.system.sandbox import Sandbox, proxy, settings
from locum.system.sandbox.addresses import is_off_limits
from tests.support.sandboxes import a_checkout, free_port, outside_server, python

PLAIN = Sandbox(Project())
# Sends each argument to the proxy, or to "host:port request", and prints the first line of each answer.
ASK = """
import os, socket, sys
for text in sys.argv[1:]:
    first, _, rest = text.partition(" ")
    host, port = (first if ":" in first else os.environ["HTTP_PROXY"][7:]).split(":")
    with socket.create_connection((host, port)) as connection:
        connection.sendall((rest if ":" in first else text).encode() + b"\\r\\n\\r\\n")
        print(connection.makefile().readline()[9:12] or "closed")
"""


@pytest.fixture
def checkout(repository, tmp_path):
    return a_checkout(repository, tmp_path / "checkout")


@pytest.fixture
def operator(monkeypatch, tmp_path):
    """A home, and an environment with no proxy or index in it."""
    for name in list(os.environ):
        if name.lower().endswith("proxy") or name.lower().startswith(("uv_", "pip_", "npm_", "xdg_config")):
            monkeypatch.delenv(name)
    home = tmp_path / "home"
    (home / ".config/uv").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(home))
    return home


@pytest.fixture
def names(monkeypatch, operator):
    """Every name under .example is this machine's loopback, except far.example, which only a parent proxy knows."""
    real = socket.getaddrinfo

    def resolve(host, *more, **options):
        if host == "far.example":
            raise socket.gaierror
        return real("127.0.0.1" if host.endswith(".example") else host, *more, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "127.9.9.9", "::1", "0.0.0.0", "0.1.2.3", "::", "224.0.0.1", "ff02::1"),
        *("169.254.169.254", "fe80::1%eth0", "fd00:ec2::254", "100.100.100.200", "168.63.129.16"),
        *("::ffff:127.0.0.1", "::ffff:169.254.169.254", "64:ff9b::a9fe:a9fe", "192.0.2.7", "::ffff:192.0.2.7"),
    ],
)
def test_the_machine_and_its_link_are_off_limits(address):
    assert is_off_limits(address, {ip_address("192.0.2.7")})


@pytest.mark.parametrize("address", ["192.0.2.8", "10.0.0.1", "2001:db8::1", "::ffff:192.0.2.8"])
def test_other_addresses_are_not(address):
    assert not is_off_limits(address, {ip_address("192.0.2.7")})


def test_the_proxy_refuses_loopback_however_it_is_spelt(checkout, names):
    with outside_server() as server:
        hosts = ["127.0.0.1", "localhost", "2130706433", "127.1", "[::ffff:127.0.0.1]", "index.example"]
        requests = [f"CONNECT {host}:{server.server_port} HTTP/1.1" for host in hosts]
        done = python(checkout, ASK, *requests, f"GET http://{server.endpoint}/ HTTP/1.1", network=True)
    assert done.stdout.split() == ["403"] * 7
    assert not server.asked
    assert f'list "{server.endpoint}" under `hosts`' in done.stderr
    assert not done.network_failed


def test_a_failure_at_an_unlisted_loopback_address_says_what_to_do(checkout, operator):
    with outside_server() as server:
        done = PLAIN.run(checkout, f"git ls-remote http://{server.endpoint}/repository", network=True)
    assert not done.ok
    assert not server.asked
    assert f'list "{server.endpoint}" under `hosts`' in done.stderr


def test_listed_endpoints_are_open_as_plain_tcp_and_through_the_proxy(checkout, names):
    with outside_server() as one, outside_server() as other:
        named = f"db.example:{other.server_port}"
        sandbox = Sandbox(Project(hosts=(f"localhost:{one.server_port}",)))
        requests = (f"{one.endpoint} GET /a HTTP/1.1", f"{named} GET /b HTTP/1.1", f"GET http://{named}/c?d HTTP/1.1")
        done = python(checkout, ASK, *requests, sandbox=sandbox, network=True, hosts=[named])
        assert done.stdout.split() == ["200"] * 3
        assert not python(checkout, ASK, requests[0], sandbox=sandbox).ok
    assert [line for line, _ in one.asked + other.asked] == [f"GET {path} HTTP/1.1" for path in ("/a", "/b", "/c?d")]


def test_a_host_that_is_no_endpoint_is_named(checkout):
    with pytest.raises(BadInput, match="db:99999"):
        PLAIN.run(checkout, "true", network=True, hosts=["db:99999"])


def test_malformed_requests_are_refused(checkout, operator):
    with outside_server() as server:
        smuggled = f"GET http://{server.endpoint}/ HTTP/1.1\r\nA: b\nGET /other HTTP/1.1"
        requests = ("nonsense", "GET / HTTP/1.1", f"GET ftp://{server.endpoint}/ HTTP/1.1", smuggled)
        done = python(checkout, ASK, *requests, network=True, hosts=[server.endpoint])
    assert done.stdout.split() == ["400"] * 4
    assert not server.asked


def test_a_host_that_is_down_is_a_network_failure(checkout, operator):
    down = f"127.0.0.1:{free_port()}"
    done = PLAIN.run(checkout, f"git ls-remote http://{down}/repository", network=True, hosts=[down])
    assert done.network_failed
    assert f"{down} could not be reached" in done.stderr
    with pytest.raises(Outage, match=f"`fetch` could not reach {down}"):
        done.require("project.setup", "fetch")


@pytest.mark.parametrize(("status", "outage"), [(503, True), (429, True), (404, False)])
def test_a_registrys_fault_is_told_from_a_missing_package(checkout, operator, monkeypatch, status, outage):
    with outside_server(status) as index:
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"http://{index.endpoint}/simple")
        done = PLAIN.run(checkout, "uv pip compile -", stdin=b"absent", network=True, env={"UV_HTTP_RETRIES": "0"})
    assert index.asked
    assert (done.ok, done.network_failed) == (False, outage)


def test_index_and_certificate_settings_arrive_without_credentials(checkout, operator, monkeypatch):
    certificate = "-----BEGIN CERTIFICATE-----\nQUJD\n-----END CERTIFICATE-----\n"
    (operator / "ca.pem").write_text(f"{certificate}-----BEGIN PRIVATE KEY-----\nhunter2\n-----END PRIVATE KEY-----\n")
    npmrc = "\ufeffregistry=https://ada:hunter2@npm.example/\r\n@acme:registry = https://acme.example/\r\n"
    (operator / ".npmrc").write_text(f"{npmrc}//npm.example/:_authToken=hunter2\r\n")
    (operator / ".config/uv/uv.toml").write_text('[[index]]\nurl = "https://a:hunter2@uv.example/?key=hunter2"\n')
    monkeypatch.setenv("SSL_CERT_FILE", str(operator / "ca.pem"))
    monkeypatch.setenv("PIP_INDEX_URL", "https://ada@work:hunter2@pip.example/simple")
    monkeypatch.setenv("GOPROXY", "https://hunter2@go.example,direct")
    monkeypatch.setenv("HTTPS_PROXY", "http://ada:hunter2@proxy.example:3128")
    for name in ("UV_INDEX_WORK_PASSWORD", "UV_PUBLISH_TOKEN", "npm_config__authToken", "PIP_PROXY", "NPM_TOKEN"):
        monkeypatch.setenv(name, "hunter2")

    show = "env; cat $SSL_CERT_FILE $NPM_CONFIG_GLOBALCONFIG /etc/uv/uv.toml"
    seen = PLAIN.run(checkout, show, network=True).stdout
    assert "hunter2" not in seen
    for setting in (
        certificate,
        "PIP_INDEX_URL=https://pip.example/simple\n",
        "GOPROXY=https://go.example,direct\n",
        "registry=https://npm.example/\n@acme:registry=https://acme.example/",
        'url = "https://uv.example/"',
    ):
        assert setting in seen
    assert ".example" not in PLAIN.run(checkout, show).stdout


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("https://ada:a/b@pip.example/simple", "https://pip.example/simple"),
        ("https://npm.example:8443/@acme/", "https://npm.example:8443/@acme/"),
        ("https://a.example:1|https://ada:b@b.example/?c,direct", "https://a.example:1|https://b.example/,direct"),
    ],
)
def test_only_credentials_are_taken_out_of_an_address(given, kept):
    assert settings.without_credentials(given) == kept


def test_the_operators_proxy_is_used_and_its_password_stays_outside(checkout, names, monkeypatch):
    with outside_server() as parent:
        monkeypatch.setenv("ALL_PROXY", f"http://ada:p%40ss@{parent.endpoint}")
        twice = f"GET http://far.example/a HTTP/1.1\r\n\r\nGET http://{parent.endpoint}/b HTTP/1.1"
        inward = f"CONNECT {parent.endpoint} HTTP/1.1"
        done = python(checkout, ASK, "CONNECT far.example:443 HTTP/1.1", twice, inward, network=True)
    assert done.stdout.split() == ["200", "200", "403"]
    assert [line.split()[1] for line, _ in parent.asked] == ["far.example:443", "http://far.example:80/a"]
    password = f"Basic {base64.b64encode(b'ada:p@ss').decode()}"
    assert [headers["Proxy-Authorization"] for _, headers in parent.asked] == [password] * 2


def test_the_address_that_was_checked_is_the_one_connected_to(checkout, operator, monkeypatch):
    real = socket.getaddrinfo
    answers = ["127.0.0.2", "127.0.0.1"]
    monkeypatch.setattr(proxy, "is_off_limits", lambda address, _: address == "127.0.0.2")
    monkeypatch.setattr(
        socket,
        "getaddrinfo",
        lambda host, *more, **options: real(answers.pop() if host == "fickle.example" else host, *more, **options),
    )
    with outside_server() as server:
        done = python(checkout, ASK, f"GET http://fickle.example:{server.server_port}/ HTTP/1.1", network=True)
    assert (done.stdout, answers) == ("200\n", ["127.0.0.2"])


def test_a_name_is_resolved_once_for_many_connections_and_a_failure_is_not_kept(monkeypatch):
    answers = [[], ["203.0.113.7"]]
    monkeypatch.setattr(proxy, "_resolve", lambda _: answers.pop(0))
    door, target = proxy.Proxy(()), proxy.Endpoint("registry.example", 443)
    assert [door.admitted(target) for _ in range(3)] == [[], ["203.0.113.7"], ["203.0.113.7"]]
