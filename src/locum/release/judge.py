"""The canary's judgement for any two addresses that a person names."""

from collections.abc import Sequence

from locum.release.prober import compare
from locum.rules.canary import Judgement
from locum.rules.errors import BadInput
from locum.rules.mandate import duration
from locum.rules.text import count
from locum.system import progress


def judge(stable: str, candidate: str, paths: Sequence[str], probes: int, hold: str, timeout: float) -> Judgement:
    try:
        seconds = duration(hold).total_seconds()
    except ValueError as error:
        raise BadInput(f"--hold: {error}") from error
    if probes < 1:
        raise BadInput(f"--probes must be 1 or more, not {probes}")
    if not 0 < timeout <= 600:
        raise BadInput(f"--timeout must be over 0 and at most 600 seconds, not {timeout:g}")
    for path in paths:
        if not path.startswith("/"):
            raise BadInput(f"--path must start with a slash, like /health, not {path!r}")
    with progress.step(f"Sending {count(probes, 'probe')} to each revision over {hold}"):
        return compare(stable, candidate, paths or ("",), probes, seconds, timeout=timeout)
