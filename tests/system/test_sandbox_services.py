import pytest

from locum.rules.errors import Outage
from locum.rules.mandate import Project
from locum.system.sandbox import Sandbox
from tests.support.sandboxes import a_checkout


@pytest.fixture
def checkout(repository, tmp_path):
    return a_checkout(repository, tmp_path / "checkout")


@pytest.mark.slow
def test_postgresql_is_ready_and_fresh_for_each_run(checkout):
    query = "psql -Atqc 'create table notes (); select current_user, current_database()'"
    done = Sandbox(Project(services=("postgresql",))).run(checkout, query, services=True)
    assert (done.stdout, done.stderr) == ("postgres|postgres\n", "")

    sandbox = Sandbox(Project(services=("postgresql=18",), env={"POSTGRES_USER": "ada", "POSTGRES_DB": "it's mine"}))
    done = sandbox.run(checkout, f"{query}; psql -Atd postgres -c 'table notes'", services=True)
    assert done.stdout == "ada|it's mine\n"
    assert "does not exist" in done.stderr


@pytest.mark.slow
def test_a_known_service_that_fails_is_an_outage(checkout):
    sandbox = Sandbox(Project(services=("postgresql",), env={"POSTGRES_DB": "template1"}))
    with pytest.raises(Outage, match="services did not start") as outage:
        sandbox.run(checkout, "touch ran", services=True)
    assert "already exists" in outage.value.hint
    assert not (checkout.tree / "ran").exists()


@pytest.mark.slow
def test_redis_is_ready(checkout):
    done = Sandbox(Project(services=("redis",))).run(checkout, "redis-cli incr visits", services=True)
    assert done.stdout == "1\n"


def test_any_other_entry_is_a_command_that_ends_with_the_run(checkout):
    sandbox = Sandbox(Project(services=("echo noise; echo up > /tmp/up; sleep 600",), timeout="60s"))
    done = sandbox.run(
        checkout, "until test -s /tmp/up; do sleep 0.01; done; cat /tmp/up -", services=True, stdin=b"in"
    )
    assert (done.ok, done.stdout, done.stderr) == (True, "up\nin", "")
    assert not sandbox.run(checkout, "sleep 0.2; cat /tmp/up").ok


def test_a_command_that_fails_says_so(checkout):
    sandbox = Sandbox(Project(services=("postgress",)))
    done = sandbox.run(checkout, "until test -s /tmp/service-1.log; do sleep 0.01; done; sleep 0.5", services=True)
    assert "service 1 exited with 127" in done.stderr
    assert "postgress" in done.stderr
