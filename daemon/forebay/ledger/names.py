"""The name that each form's idempotency keys are hashed with: the first that it had."""

from collections.abc import Mapping

from forebay.config.renames import Renamable
from forebay.ledger.db.database import Connection, Database

_KEEP = """
    insert into form_key_name select * from unnest($1::text[], $2::text[]) order by 1
    on conflict (form) do update set key_name = excluded.key_name
"""


class KeyNames:
    """The ledger remembers them, so `previous_names` can be taken out of the file later."""

    def __init__(self) -> None:
        self._names: dict[str, str] = {}
        self._unsaved: dict[str, str] = {}
        self._forms: Mapping[str, Renamable] | None = None
        self._is_loaded = False

    def of(self, form: str) -> str:
        return self._names.get(form, form)

    async def load(self, connection: Connection, forms: Mapping[str, Renamable]) -> None:
        self._names = dict(map(tuple, await connection.fetch("select form, key_name from form_key_name")))
        self._is_loaded = True
        self.adopt(self._forms or forms)  # a reload may have come while the database was away

    def adopt(self, forms: Mapping[str, Renamable]) -> None:
        self._forms = forms
        if not self._is_loaded:
            return
        for name, form in forms.items():
            if form.previous_names:
                known = [each for each in form.previous_names if each in self._names]
                self._set(name, self.of((known or form.previous_names)[-1]))
        inherited = {self.of(name) for name in forms if self.of(name) != name}
        for name in forms:
            if self.of(name) == name and name in inherited:  # a new form has taken a name that another has left
                self._set(name, f"{name} again")

    async def save(self, database: Database) -> None:
        if saving := dict(self._unsaved):
            await database.fetch(_KEEP, list(saving), list(saving.values()))
            self._unsaved = dict(self._unsaved.items() - saving.items())

    def _set(self, form: str, key_name: str) -> None:
        if self.of(form) != key_name:
            self._names[form] = self._unsaved[form] = key_name
