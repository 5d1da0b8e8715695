"""Describes each head to Home Assistant, by MQTT device discovery.

Every entity is read-only, since a head obeys only signed commands and Home Assistant cannot sign.
"""

import json
from importlib.metadata import version
from typing import Any

from milkspec.connection import Connection
from milkspec.fleet.results import Status
from milkspec.records.heads import Report
from milkspec.records.record import UNSOUND_FLAGS
from milkspec_head.messages import topic_of
from milkspec_head.targets import MILK_TARGETS
from milkspec_head.verdict import PASS, RETEST, SEND_TO_LAB

PREFIX = "homeassistant"
_VERSION = version("milkspec")
_MAX_STATE_CHARACTERS = 255

# A template must give None, not an empty string, or the last farmer's value would stay on show.
# After a fault `latest` holds a notice that lacks most keys, so each is read with `get`.
_IS_UNSOUND = f"value_json.get('flags', []) | select('in', {sorted(UNSOUND_FLAGS)})"
_FROM_LATEST = {
    "supplier": ("Supplier", "value_json.get('supplier')"),
    "reason": ("Reason", f"(value_json.get('reason') or 'None')[:{_MAX_STATE_CHARACTERS}]"),
    "flags": ("Flags", "value_json.get('flags', []) | join(', ') or None"),
}
_FROM_STATUS = {
    "needs": ("Needs", "value_json['needs'] | join(', ') or 'nothing'"),
    "model": ("Model", "value_json['model']"),
    "backlog": ("Unsent results", "value_json['backlog']"),
}


def discovery_of(status: Status) -> dict[str, Any]:
    head = status["head"]
    on_latest = {"platform": "sensor", "state_topic": topic_of(head, "latest")}
    on_status = {
        "platform": "sensor",
        "state_topic": topic_of(head, "status"),
        "entity_category": "diagnostic",
    }
    components: dict[str, dict[str, Any]] = {}
    for name, label, unit, decimals in MILK_TARGETS:
        # No device class: with one, a freezing point could be turned into Fahrenheit.
        is_range = f"'{name}' in value_json.get('range_only', [])"
        value = f"value_json['values'].get('{name}')"
        value = f"None if {_IS_UNSOUND} | list or {is_range} else {value}"
        components[name] = on_latest | _shown(label, value)
        interval = f"value_json.get('intervals', {{}}).get('{name}')"
        components[name] |= {
            "json_attributes_topic": on_latest["state_topic"],
            "json_attributes_template": f"{{{{ {{'interval': {interval}}} | tojson }}}}",
            "unit_of_measurement": unit,
            "suggested_display_precision": decimals,
            "force_update": True,  # two equal readings are two deliveries
        }
    components["verdict"] = on_latest | _shown("Verdict", "value_json.get('verdict')")
    components["verdict"] |= {"device_class": "enum", "options": [PASS, RETEST, SEND_TO_LAB]}
    for common, entities in ((on_latest, _FROM_LATEST), (on_status, _FROM_STATUS)):
        components |= {name: common | _shown(*entity) for name, entity in entities.items()}
    problem = "'ON' if value_json['fault'] or value_json['hold'] else 'OFF'"
    components["problem"] = on_status | _shown("Problem", problem)
    components["problem"] |= {"platform": "binary_sensor", "device_class": "problem"}
    return {
        "device": {
            "identifiers": [f"milkspec_{head}"],
            "name": f"milkspec {head}" + " (simulated)" * status["simulated"],
            "model": f"AS7265x head on {status['board']}",
        },
        "origin": {"name": "milkspec", "sw_version": _VERSION},
        "availability_topic": topic_of(head, "availability"),
        "components": {
            name: component | {"unique_id": f"milkspec_{head}_{name}"}
            for name, component in components.items()
        },
    }


def _shown(label: str, expression: str) -> dict[str, Any]:
    return {"name": label, "value_template": f"{{{{ {expression} }}}}"}


class Announcer:
    """Keeps each enrolled head's description retained on the broker."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._described: dict[str, dict[str, Any]] = {}

    def hear(self, report: Report) -> None:
        """A reconnection may mean that the broker has restarted, and forgotten what it retained."""
        if not report.verified:
            return
        head, status, reconnected = report.head, report.status, report.status is None
        earlier = self._described.get(head)
        discovery = discovery_of(status) if status else earlier
        if discovery and (reconnected or discovery != earlier):
            self._described[head] = discovery
            topic = f"{PREFIX}/device/milkspec_{head}/config"
            self._connection.publish(topic, json.dumps(discovery).encode(), retain=True)
