"""Mosquitto's settings for logins and topic rules, which differ between its releases.

2.0 has `password_file` and `acl_file`. 2.1 deprecates them for two plugins, and 3.0 is to have only
those. No one file suits both 2.0 and 3.0.
"""

import os
import shutil
from pathlib import Path

_LISTENERS = ("heads", "others")
# Each plugin's option, and the ending of the file that it reads.
_PLUGINS = {"password_file": "passwords", "acl_file": "acl"}


def installed_plugins(is_service: bool) -> str | None:
    """The folder of the plugins that came with this computer's Mosquitto, if it has them."""
    path = os.environ.get("PATH", "") + (os.pathsep + "/usr/sbin" if is_service else "")
    program = shutil.which("mosquitto", path=path)
    if program is None:
        return None
    prefix = Path(program).parent.parent
    for libraries in ("lib*", "lib/*"):
        for plugin in prefix.glob(f"{libraries}/mosquitto_password_file.so"):
            return str(plugin.parent)
    return None


def login_settings(folder: str, plugins: str | None) -> dict[str, str]:
    """The lines for the top of mosquitto.conf, and those for each listener."""
    top = ["allow_anonymous false"] if plugins else ["per_listener_settings true"]
    settings = {}
    for listener in _LISTENERS:
        own = ["listener_allow_anonymous false"] if plugins else ["allow_anonymous false"]
        for option, ending in _PLUGINS.items():
            if plugins:
                top.append(f"plugin_load {listener}_{ending} {plugins}/mosquitto_{option}.so")
                top.append(f"plugin_opt_{option} {folder}/{listener}.{ending}")
                own.append(f"plugin_use {listener}_{ending}")
            else:
                own.append(f"{option} {folder}/{listener}.{ending}")
        settings[f"{listener}_logins"] = "\n".join(own)
    return settings | {"logins": "\n".join(top)}
