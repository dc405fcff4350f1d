"""The JSON Schema of the configuration file, with which an editor completes keys and marks mistakes.

The schema accepts every file that `forebay check` accepts. Rules that span several settings are left to `check`.
"""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema

from forebay.config.descriptions import descriptions
from forebay.config.settings import Config
from forebay.config.units import parse_duration, parse_size
from forebay.connectors.registry import TYPES, type_named

_REFERENCE = {"type": "string", "pattern": r"\$\{"}  # any value may be filled in from `${…}`
_WRITTEN_AS_TEXT: dict[object, JsonSchemaValue] = {
    parse_duration: {"anyOf": [{"type": "string"}, {"const": 0}], "description": 'A duration, such as "15s" or "7d".'},
    parse_size: {"type": "string", "description": 'A size, such as "256KB".'},
}
_KEPT_ON_A_CHOICE = ("title", "description", "default")


class _AsWrittenInToml(GenerateJsonSchema):
    """Describes each setting as the file spells it, and not as the value that it is parsed into."""

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        table = super().model_schema(schema)
        for key, text in descriptions(schema["cls"]).items():
            setting = table["properties"][key]
            setting["description"] = f"{text} {setting.get('description', '')}".strip()
        return table

    def function_before_schema(self, schema: Any) -> JsonSchemaValue:
        if as_text := _WRITTEN_AS_TEXT.get(schema["function"]["function"]):
            return dict(as_text)
        return super().function_before_schema(schema)

    def function_plain_schema(self, schema: Any) -> JsonSchemaValue:
        return {"type": "string"}  # a rate, an address or a range of hours

    def tuple_schema(self, schema: Any) -> JsonSchemaValue:
        several = super().tuple_schema(schema)
        return {"anyOf": [several["items"], several]} if "items" in several else several

    def nullable_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])  # TOML has no null

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        described = self.generate_inner(schema["schema"])
        default = schema.get("default")
        # A size is held as a number, but written as text.
        is_written_the_same = (type(default), described.get("type")) in (
            (str, "string"),
            (bool, "boolean"),
            (int, "integer"),
        )
        return described | {"default": default} if is_written_the_same else described

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def configuration_schema() -> dict[str, Any]:
    types = {name: type_named(name) for name in TYPES}
    classes = [Config, *(each for kind in types.values() for each in (kind.integration, kind.destination))]
    _, generated = models_json_schema([(each, "validation") for each in classes], schema_generator=_AsWrittenInToml)
    tables = {name: _with_references(each) for name, each in generated["$defs"].items()}
    for table in tables.values():
        if "properties" in table:
            table["additionalProperties"] = False
    root, integrations, destinations = tables.pop("Config"), {}, []
    for name, kind in types.items():
        integrations[name] = tables[kind.integration.__name__]
        destinations.append(tables[kind.destination.__name__])
    # The loader supplies some required keys: for `serve --local`, and in the tables that a job or a webhook implies.
    for table in (
        root,
        *(tables[name] for name in ("Database", "Broker", "Form")),
        *integrations.values(),
        *destinations,
    ):
        table.pop("required", None)
    for table in destinations:
        for mapping in {"fields", "first_conversion"} & table["properties"].keys():
            _redefine(table, mapping, {"type": "object"})  # a name with a dot makes a nested table
    by_type = [
        {"if": {"properties": {"type": {"const": name}}, "required": ["type"]}, "then": _link(kind.integration)}
        for name, kind in types.items()
    ]
    job = integrations["worker"]["properties"] | tables[types["worker"].destination.__name__]["properties"]
    groups: dict[str, dict[str, Any]] = {
        "integrations": {"type": "object", "properties": {"type": {"enum": list(types)}}, "allOf": by_type},
        # A destination has its integration's type, which a schema cannot look up.
        "destinations": {"anyOf": [_link(kind.destination) for kind in types.values()]},
        "jobs": {"type": "object", "properties": job, "additionalProperties": False},
    }
    for group, member in groups.items():
        _redefine(root, group, {"type": "object", "additionalProperties": member})
    del tables["Integration"], tables["Destination"]
    return {"$schema": GenerateJsonSchema.schema_dialect, **root, "title": "Forebay's configuration", "$defs": tables}


def _link(settings: type) -> dict[str, str]:
    return {"$ref": f"#/$defs/{settings.__name__}"}


def _redefine(table: dict[str, Any], key: str, schema: dict[str, Any]) -> None:
    """Replace the schema of one setting, but keep its description."""
    kept = {name: each for name, each in table["properties"][key].items() if name == "description"}
    table["properties"][key] = schema | kept


def _with_references(schema: Any) -> Any:
    """Allow `${…}` wherever a value is restricted. Formats are dropped, since Forebay's own are not standard."""
    if isinstance(schema, list):
        return list(map(_with_references, schema))
    if not isinstance(schema, dict):
        return schema
    schema = {key: _with_references(each) for key, each in schema.items() if key != "format" or isinstance(each, dict)}
    is_scalar = isinstance(kind := schema.get("type"), str) and kind not in ("object", "array")
    if is_scalar and (kind != "string" or schema.keys() & {"enum", "const", "pattern", "minLength"}):
        return {key: schema.pop(key) for key in _KEPT_ON_A_CHOICE if key in schema} | {"anyOf": [schema, _REFERENCE]}
    return schema
