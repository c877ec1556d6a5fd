"""Trades a CI job's identity token for an access token. No key is stored, and none is looked for on the machine."""

import time
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any

import httpx
import msgspec

from locum.rules.errors import BadInput, Outage
from locum.rules.mandate import CloudRun
from locum.rules.text import one_line
from locum.system import http
from locum.targets.cloud_run.api import Google

SCOPE = "https://www.googleapis.com/auth/cloud-platform"
LIFETIME = 3600
# A token must not run out between giving a candidate traffic and taking it away.
RENEW_AFTER = LIFETIME / 2


class _Issued(msgspec.Struct):
    value: str


def identity_token(provider: str, environment: Mapping[str, str]) -> Callable[[], str]:
    audience = f"https://iam.googleapis.com/{provider}"
    if token := environment.get("LOCUM_ID_TOKEN", "").strip():
        return lambda: token
    url, bearer = (environment.get(f"ACTIONS_ID_TOKEN_REQUEST_{name}") for name in ("URL", "TOKEN"))
    if not (url and bearer):
        raise BadInput(
            "the cloud-run target needs the identity token of a CI job",
            f"On GitLab, declare LOCUM_ID_TOKEN under id_tokens with the audience {audience}. "
            "On GitHub, give the job the permission id-token: write.",
        )

    def ask_github() -> str:
        address = httpx.URL(url).copy_add_param("audience", audience)
        reply = http.request("GET", str(address), headers={"Authorization": f"Bearer {bearer}"})
        try:
            return msgspec.json.decode(reply.body, type=_Issued).value
        except msgspec.DecodeError as error:
            raise Outage(f"GitHub gave no identity token (status {reply.status})") from error

    return ask_github


class Federation:
    """Call it for an access token."""

    def __init__(self, settings: CloudRun, identity: Callable[[], str], root: str) -> None:
        try:
            from google.auth import identity_pool
        except ImportError as error:
            raise BadInput("the cloud-run target needs google-auth", "Install locum[cloud-run].") from error
        self._credentials: Any = identity_pool.Credentials(  # type: ignore[no-untyped-call]
            audience=f"//iam.googleapis.com/{settings.provider}",
            subject_token_type="urn:ietf:params:oauth:token-type:jwt",  # noqa: S106
            token_url=f"{root.format(api='sts')}/v1/token",
            subject_token_supplier=SimpleNamespace(get_subject_token=lambda *_: identity()),
            scopes=[SCOPE],
        )
        self._account = settings.service_account
        self._as_job = Google(self._exchanged, root)
        self._token, self._issued = "", float("-inf")

    def __call__(self) -> str:
        if self._account is None:
            return self._exchanged()
        if (age := time.monotonic() - self._issued) > RENEW_AFTER:
            path = f"v1/projects/-/serviceAccounts/{self._account}:generateAccessToken"
            try:
                reply = self._as_job.call(
                    "iamcredentials", "POST", path, {"scope": [SCOPE], "lifetime": f"{LIFETIME}s"}
                )
                self._token, self._issued = reply["accessToken"], time.monotonic()
            except Outage:
                if age > LIFETIME:
                    raise
        return self._token

    def _exchanged(self) -> str:
        from google.auth.exceptions import GoogleAuthError

        if not self._credentials.valid:
            try:
                self._credentials.refresh(_send)
            except GoogleAuthError as error:
                raise Outage(f"Google did not accept the job's identity: {one_line(str(error.args[0]))}") from error
        return str(self._credentials.token)


def _send(url: str, method: str, headers: Mapping[str, str], body: bytes) -> SimpleNamespace:
    reply = http.request(method, url, headers=headers, content=body)
    return SimpleNamespace(status=reply.status, headers=reply.headers, data=reply.body)
