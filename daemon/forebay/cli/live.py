"""`check --live`."""

from pathlib import Path

import uvloop

from forebay.cli.output import print_json, print_table
from forebay.operations.actions.live_check import check_live
from forebay.telemetry import logs

_VERDICTS = {True: "pass", False: "FAIL", None: "not checked"}


def report_live(config_path: Path, as_json: bool) -> None:
    logs.configure("error")
    checks = uvloop.run(check_live(config_path))
    passed = all(check.ok is not False for check in checks)
    if as_json:
        print_json({"valid": True, "ok": passed, "checks": [check._asdict() for check in checks]})
    else:
        print_table(["Check", "Result", "Detail"], [(name, _VERDICTS[ok], detail) for name, ok, detail in checks])
    if not passed:
        raise SystemExit(1)
