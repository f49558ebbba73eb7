"""The languages of a report. Light enough for a command to import at its top."""

from enum import StrEnum


class Lang(StrEnum):
    en = "en"
    ko = "ko"
