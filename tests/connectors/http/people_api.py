"""A CRM that has no connector. It does not keep addresses unique, and its search lags."""

import time

from forebay.rehearsal.simulator import Simulator, json_reply


class PeopleApi(Simulator):
    def __init__(self, search_lag=0, **options):
        super().__init__(**options)
        self.search_lag, self.gives_ids = search_lag, True
        self.people, self._listed_at, self._last_id = {}, {}, 0

    def named(self, email):
        return [person for person in self.people.values() if person["email"].lower() == email]

    def handle(self, call):
        match call.method, call.segments:
            case "GET", ["persons", "search"]:
                found = self.named(call.query["term"].lower())
                return json_reply(200, {"items": [p for p in found if self._listed_at[p["id"]] <= time.monotonic()]})
            case "POST", ["persons"]:
                self._last_id += 1
                person = self.people[self._last_id] = call.json() | {"id": self._last_id}
                self._listed_at[self._last_id] = time.monotonic() + self.search_lag
                return json_reply(201, {"success": True, "data": person if self.gives_ids else {}})
            case "PUT" | "POST", ["persons", number] if int(number) in self.people:
                self.people[int(number)] |= call.json()
                return json_reply(200, {"success": True, "data": self.people[int(number)]})
        return json_reply(404, {"success": False})

    def tables(self, *, integration="", destination="", body='email = "{{ email }}", plan = "{{ data.plan }}"'):
        return f"""
            [integrations.crm]
            type = "http"
            base_url = "{self.url}"
            {integration}

            [destinations.person]
            integration = "crm"
            path = "/persons"
            body = {{ {body} }}
            find = {{ path = "/persons/search?term={{{{ email }}}}", id = "reply.json.items[0].id" }}
            update = {{ method = "PUT", path = "/persons/{{{{ found }}}}" }}
            link = "https://crm.example.com/person/{{{{ found }}}}"
            {destination}
        """
