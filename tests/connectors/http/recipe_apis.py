"""The few calls that the recipes make, answered as each vendor's documentation describes."""

import re
import time

import jwt

from forebay.rehearsal.simulator import Reply, Simulator, json_reply
from forebay.rehearsal.vendors.hubspot import HubSpotApi
from forebay.rehearsal.vendors.salesforce import SalesforceApi

TOKEN = "the-account-token"


class HubSpotWithDeals(HubSpotApi):
    def __init__(self):
        super().__init__()
        self.deals = []

    def handle(self, call):
        if (call.method, call.route) != ("POST", "/crm/objects/2026-09/deals") or not self.is_authorized(call):
            return super().handle(call)
        self.deals.append(call.json())
        return json_reply(201, {"id": str(9000 + len(self.deals)), "properties": call.json()["properties"]})


class SalesforceWithCampaigns(SalesforceApi):
    def __init__(self):
        super().__init__()
        self.members = []

    def handle(self, call):
        if call.method != "POST" or not call.route.endswith("/sobjects/CampaignMember") or not self.is_authorized(call):
            return super().handle(call)
        member = call.json()
        kind = "Contact" if member.get("ContactId") else "Lead"
        if member.get(f"{kind}Id") not in self.org.records[kind]:
            return json_reply(400, [{"errorCode": "FIELD_INTEGRITY_EXCEPTION", "message": "Wrong id", "fields": []}])
        if any(all(each.get(name) == member[name] for name in ("CampaignId", f"{kind}Id")) for each in self.members):
            return json_reply(
                400, [{"errorCode": "DUPLICATE_VALUE", "message": "Already a campaign member.", "fields": []}]
            )
        self.members.append(member)
        return json_reply(201, {"id": f"00v{len(self.members):012}AAA", "success": True, "errors": []})


class Pipedrive(Simulator):
    """Version 2, which is strict about types. Addresses need not be unique, and the search lags."""

    def __init__(self):
        super().__init__(quotas=[(10, 2)])
        self.persons, self.deals, self._listed_at = {}, [], {}

    def handle(self, call):
        if call.headers.get("x-api-token") != TOKEN:
            return json_reply(401, {"success": False, "error": "unauthorized access", "errorCode": 401})
        body = call.json() if call.body else {}
        has_name = isinstance(body.get("name"), str) and body["name"]
        match call.method, call.route.removeprefix("/api/v2/").split("/"):
            case "GET", ["persons"]:
                return self._data(list(self.persons.values())[: int(call.query["limit"])])
            case "GET", ["persons", "search"]:
                items = [{"result_score": 1, "item": {"id": n, "type": "person"}} for n in self._search(call.query)]
                return self._data({"items": items})
            case "POST", ["persons"] if has_name:
                n = len(self.persons) + 1
                self.persons[n], self._listed_at[n] = body | {"id": n}, time.monotonic() + 1
                return self._data(self.persons[n])
            case "PATCH", ["persons", n] if has_name or "name" not in body:
                self.persons[int(n)] |= body
                return self._data(self.persons[int(n)])
            case "POST", ["deals"] if body.get("title") and body.get("person_id") in self.persons:
                self.deals.append(body)
                return self._data(body | {"id": len(self.deals)})
        return json_reply(400, {"success": False, "error": "Validation failed", "code": "ERR_SCHEMA_VALIDATION_FAILED"})

    def _search(self, query):
        term, is_exact = query["term"].lower(), query.get("exact_match") == "true"
        for n, person in self.persons.items():
            addresses = [each["value"].lower() for each in person["emails"]]
            if self._listed_at[n] <= time.monotonic() and term in (addresses if is_exact else " ".join(addresses)):
                yield n

    def _data(self, data):
        return json_reply(200, {"success": True, "data": data})


class Airtable(Simulator):
    """One table of text fields. A call is taken whole or not at all."""

    def __init__(self):
        super().__init__(quotas=[(5, 1)], latency=0.05)
        self.records = []

    def handle(self, call):
        if call.headers.get("Authorization") != f"Bearer {TOKEN}":
            return json_reply(401, {"error": {"type": "AUTHENTICATION_REQUIRED"}})
        if (call.method, call.route) != ("PATCH", "/v0/appYourBaseId/Leads"):
            return json_reply(404, {"error": "NOT_FOUND"})
        [key], sent = call.json()["performUpsert"]["fieldsToMergeOn"], [r["fields"] for r in call.json()["records"]]
        matches = [[each for each in self.records if each["fields"][key] == fields[key]] for fields in sent]
        if len(sent) > 10 or len({fields[key] for fields in sent}) < len(sent) or max(map(len, matches)) > 1:
            return json_reply(422, {"error": {"type": "INVALID_RECORDS"}})
        if not all(isinstance(value, str | None) for fields in sent for value in fields.values()):
            return json_reply(422, {"error": {"type": "INVALID_VALUE_FOR_COLUMN"}})
        reply = {"createdRecords": [], "updatedRecords": [], "records": []}
        for fields, found in zip(sent, matches, strict=True):
            record = found[0] if found else self.add({})
            record["fields"] = {name: value for name, value in (record["fields"] | fields).items() if value}
            reply["updatedRecords" if found else "createdRecords"].append(record["id"])
            reply["records"].append(record)
        return json_reply(200, reply)

    def add(self, fields):
        self.records.append({"id": f"rec{len(self.records):014}", "fields": fields})
        return self.records[-1]


class Sheets(Simulator):
    """With Google's token endpoint."""

    def __init__(self, public_key):
        super().__init__()
        self.rows, self.formulas, self._public_key = [], [], public_key

    def handle(self, call):
        if call.route == "/token":
            claims = jwt.decode(call.form()["assertion"], self._public_key, ["RS256"], audience=f"{self.url}/token")
            if claims["scope"] != "https://www.googleapis.com/auth/spreadsheets":
                return json_reply(400, {"error": "invalid_scope"})
            return json_reply(200, {"access_token": TOKEN, "expires_in": 3599, "token_type": "Bearer"})
        if call.headers.get("Authorization") != f"Bearer {TOKEN}":
            return self._error(401, "UNAUTHENTICATED")
        if (call.method, call.route) != ("POST", "/v4/spreadsheets/YourSpreadsheetId/values/Leads:append"):
            return self._error(404, "NOT_FOUND")
        rows, option = call.json()["values"], call.query.get("valueInputOption")
        cells = [cell for row in rows for cell in row]
        if option not in ("RAW", "USER_ENTERED") or any(isinstance(cell, list | dict) for cell in cells):
            return self._error(400, "INVALID_ARGUMENT")
        if any(len(str(cell)) > 50_000 for cell in cells):
            return self._error(400, "INVALID_ARGUMENT")
        self.formulas += [cell for cell in cells if option == "USER_ENTERED" and str(cell).startswith(("=", "+"))]
        self.rows += [["" if cell is None else cell for cell in row] for row in rows]
        return json_reply(200, {"spreadsheetId": "YourSpreadsheetId", "updates": {"updatedRows": len(rows)}})

    def _error(self, code, status):
        return json_reply(code, {"error": {"code": code, "status": status}})


class TeamsWorkflow(Simulator):
    """It accepts any call that is signed, and only then tries to post the card: 25 in five minutes at most."""

    QUERY = "api-version=1&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig=a-b_c"

    def __init__(self):
        super().__init__()
        self.cards = []

    @property
    def webhook_url(self):
        return f"{self.url}/workflows/1f/triggers/manual/paths/invoke?{self.QUERY}"

    def handle(self, call):
        if (call.query.get("sp"), call.query.get("sig")) != ("/triggers/manual/run", "a-b_c"):
            return json_reply(401, {"error": {"code": "AuthorizationFailed"}})
        match call.json():
            case {
                "type": "message",
                "attachments": [
                    {
                        "contentType": "application/vnd.microsoft.card.adaptive",
                        "content": {"type": "AdaptiveCard"} as card,
                    }
                ],
            } if len(call.body) <= 28 << 10 and len(self.cards) < 25:
                self.cards.append(card["body"])
        return Reply(202)

    def texts(self, card):
        return [each["text"] for block in card for each in block.get("inlines", [block])]

    def links(self, card):
        """Markdown is read in a `TextBlock`, and not in a `TextRun`."""
        markdown = " ".join(block["text"] for block in card if block["type"] == "TextBlock")
        return re.findall(r"\[.*?\]\((.*?)\)", markdown)
