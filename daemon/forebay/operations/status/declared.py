"""The jobs that are declared in code, as commands and the status see them."""

from collections.abc import Iterator, Mapping

import orjson

from forebay.config.declared import with_declarations
from forebay.config.settings import Config
from forebay.ledger import Ledger
from forebay.ledger.cluster.declarations import Declarations
from forebay.ledger.reports.queries import Row
from forebay.model.findings import Finding, Severity
from forebay.operations.formatting import ago


async def current_config(config: Config, ledger: Ledger) -> Config:
    """Add the stored jobs to the file's configuration, and make the ledger use their names."""
    complete = with_declarations(config, await Declarations(ledger).settings())
    if complete is not config:
        ledger.names.adopt(complete)
    return complete


async def declared_jobs(config: Config, ledger: Ledger) -> dict[str, Row]:
    in_file = config.source.tables.get("jobs", {})
    return {
        name: {
            "settings": orjson.loads(row["settings"]),
            "set_in_file": sorted(in_file.get(name, ())),
            "ignored": config.source.ignored.get(name),
            **{column: row[column] for column in ("declared_by", "declared_at", "versions_in_use")},
        }
        for name, row in (await Declarations(ledger).in_effect()).items()
    }


def declared_table(jobs: Mapping[str, Row]) -> tuple[list[str], list[list[object]]]:
    """The headings and rows that show `declared_jobs` on the command line."""
    return ["declared job", "settings in code", "set in the file", "declared"], [
        [
            name,
            ", ".join(f"{key} = {orjson.dumps(value).decode()}" for key, value in each["settings"].items()) or None,
            ", ".join(each["set_in_file"]) or None,
            f"{ago(each['declared_at'])} by {each['declared_by']}",
        ]
        for name, each in jobs.items()
    ]


def findings_of_declared_jobs(jobs: Mapping[str, Row]) -> Iterator[Finding]:
    for name, each in jobs.items():
        if each["ignored"]:
            text = f"The settings that {name} declares in code are ignored: {each['ignored']}."
            advice = f"Change the code or the file, or run `forebay job remove {name}`."
            yield Finding(name, Severity.WARN, text, advice)
        elif each["versions_in_use"] > 1:
            yield Finding(name, Severity.GOOD, f"The workers of {name} have different settings; the newest apply.")
