"""Messages through Apprise, and the heartbeat. Their URLs are secrets, so errors name only the variable."""

import re
from typing import TYPE_CHECKING

from locum.rules.errors import BadInput, Outage
from locum.system import custody

if TYPE_CHECKING:
    from apprise import Apprise

_SECONDS = 30


def address(variable: str) -> str:
    if not (url := custody.addresses().get(variable)):
        hint = "Set it where rounds run: in CI, for the land and release jobs."
        raise BadInput(f"{variable} is not set, and [notify] names it", hint)
    return url


def service(variable: str) -> str:
    """The name of the service that the variable points to. Nothing is sent."""
    return ", ".join(str(each.service_name) for each in _messenger(variable))


def send(variable: str, title: str, body: str, *, alarming: bool) -> None:
    messenger = _messenger(variable)
    # As plain text, so that Apprise escapes it for a service that reads markup.
    if not messenger.notify(body, title, "failure" if alarming else "info", body_format="text", timeout=_SECONDS):
        hint = f'To see why, try it by hand: apprise -vv -b test "${variable}"'
        raise Outage(f"the service in {variable} did not take the message", hint)


def _messenger(variable: str) -> "Apprise":
    url = address(variable)
    from apprise import Apprise

    if not (messenger := Apprise()).add(url):
        hint = "Each service has a scheme of its own, such as ntfys:// or mailtos://. For a web hook, use jsons://."
        raise BadInput(f"{variable} holds no URL that Apprise can use", hint)
    return messenger


def heartbeat(variable: str) -> str:
    if not re.fullmatch(r"https?://[^\s/?#][!-~]*", url := address(variable)):
        raise BadInput(f"{variable} holds no http or https URL", "Copy the address that your monitor gives.")
    return url


def ping(variable: str) -> None:
    url = heartbeat(variable)
    import httpx

    from locum.system import http

    try:
        status = http.request("GET", url, limit=1 << 20, attempts=2).status
    except (httpx.InvalidURL, UnicodeError):
        raise BadInput(f"the URL in {variable} is malformed", "Copy the address that your monitor gives.") from None
    except Outage:
        raise Outage(f"the monitor in {variable} did not answer") from None
    if status >= 300:
        raise Outage(f"the monitor in {variable} answered with status {status}")
