"""The options of every command whose change goes in a log."""

from dataclasses import dataclass
from typing import Annotated

from cyclopts import Parameter

from milkspec.records.accountability import checked_who_and_why
from milkspec_head.errors import MilkspecError


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class LogOptions:
    who: Annotated[str | None, Parameter(env_var="MILKSPEC_WHO")] = None
    "Your name, for the log."

    why: str | None = None
    "Your reason, for the log."

    def entry(self) -> tuple[str, str]:
        if not self.who or not self.why:
            raise MilkspecError("Give --who and --why: both go in the log.")
        return checked_who_and_why(self.who, self.why)
