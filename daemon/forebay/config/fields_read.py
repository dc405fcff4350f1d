"""Which of a form's fields the configuration reads, and the likely mistakes that the file alone shows."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from forebay.config.destinations import Destination
from forebay.config.forms import Form
from forebay.model.spelling import Names, is_typo_of, spelling


class Use(NamedTuple):
    """One setting that reads a field."""

    field: str
    destination: str | None  # None for a setting of the form itself
    setting: str

    @property
    def decides(self) -> bool:
        """Whether the field decides if a lead is sent at all."""
        return self.setting in ("when", "consent_field")

    def place(self, form: str) -> str:
        section = f"destinations.{self.destination}" if self.destination else f"forms.{form}"
        return f"{section}.{self.setting}"


def uses_of(form: Form, destinations: Mapping[str, Destination]) -> list[Use]:
    own = {"email_field": form.email_field, "phone_field": form.phone_field}
    return [
        *(Use(field, None, setting) for setting, field in own.items() if field),
        *(Use(field, name, setting) for name in form.destinations for setting, field in destinations[name].fields_read),
    ]


def names_used(form: Form, destinations: Mapping[str, Destination]) -> Names:
    """Every field name that the configuration has for this form."""
    return Names([*form.rename, *form.required, *form.types, *(each.field for each in uses_of(form, destinations))])


def likely_mistakes(forms: Mapping[str, Form], destinations: Mapping[str, Destination]) -> list[str]:
    """Describe the settings that are valid, but probably not what was meant."""
    found = [
        f"destinations.{name}.{setting}: {text}"
        for name, destination in destinations.items()
        for setting, text in destination.unrendered_expressions()
    ]
    found += [problem for name, form in forms.items() for problem in _misnamed_fields(name, form, destinations)]
    return list(dict.fromkeys(found))


def _misnamed_fields(name: str, form: Form, destinations: Mapping[str, Destination]) -> Iterator[str]:
    uses = uses_of(form, destinations)
    declared = [*form.required, *form.types, *form.rename.values(), *form.texts.labels]
    renamed = {spelling(old): new for old, new in form.rename.items() if not Names(form.rename.values()).knows(old)}
    for use in [
        *uses,
        *(Use(each, None, setting) for setting in ("required", "types") for each in getattr(form, setting)),
    ]:
        reads = f'{use.place(name)} names the field "{use.field}"'
        if new := renamed.get(spelling(use.field)):
            yield f'{reads}, which forms.{name}.rename stores as "{new}"'
        elif use.field == form.honeypot:
            yield f"{reads}, which is the honeypot of {name} and is never stored"
        elif not Names(declared).knows(use.field):
            # The setting's own name is a hint too, as in `company = "{{ data.compnay }}"`.
            own_name = use.setting.rpartition(".")[2].removesuffix("_field")
            others = [*declared, own_name, *(each.field for each in uses)]
            is_confirmed = spelling(own_name) == spelling(use.field)
            if not is_confirmed and (meant := next((each for each in others if is_typo_of(use.field, each)), None)):
                yield f'{reads}; did you mean "{meant}"? If not, list "{use.field}" in forms.{name}.types'
