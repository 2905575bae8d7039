"""Times as vendors write them, to one form: 2024-05-01T17:50:00Z, or the date alone where there is no more."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime

_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_MONTH = "|".join(_MONTHS)
_FIRST_YEAR = 1957  # No satellite is older, so two digits give a year from then on.

_ISO = re.compile(
    r"(\d{4})[-:/]?(\d\d)[-:/]?(\d\d)(?:[T ]?(\d\d):?(\d\d)(?::?(\d\d))?(?:\.\d+)? ?(Z|[+-]\d\d(?::?\d\d)?)?)?", re.I
)
_NITF_2_0 = re.compile(rf"(?P<day>\d\d)(?P<clock>\d{{6}})Z(?P<month>{_MONTH})(?P<year>\d\d)", re.I)
_VENDORS_NAMES = (
    re.compile(rf"^(?P<year>\d\d)(?P<month>{_MONTH})(?P<day>\d\d)(?P<clock>\d{{6}})-", re.I),  # Maxar
    re.compile(r"^(?P<year>20\d\d)(?P<month>\d\d)(?P<day>\d\d)_(?P<clock>\d{6})_"),  # Planet
    re.compile(  # Airbus
        r"^(?:IMG|DIM)_(?:PHR|SPOT|PNEO)\w*?_(?P<year>20\d\d)(?P<month>\d\d)(?P<day>\d\d)(?P<clock>\d{6})", re.I
    ),
)
_ANY_DATE = re.compile(r"(?<!\d)((?:19|20)\d\d)([-_.]?)(\d\d)\2(\d\d)(?!\d)")


def written(moment: date) -> str:
    """A moment with no zone is taken to be in UTC, as every vendor's is."""
    if not isinstance(moment, datetime):
        return moment.isoformat()
    in_utc = moment.astimezone(UTC) if moment.tzinfo else moment
    return in_utc.replace(microsecond=0, tzinfo=None).isoformat() + "Z"


def moment_of(time: str) -> datetime:
    """A written time in UTC. A date alone gives its midnight."""
    moment = datetime.fromisoformat(time)
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def has_clock(time: str) -> bool:
    """Whether a written time is more than a date."""
    return "T" in time


def _from_parts(found: re.Match[str]) -> str | None:
    year = int(found["year"])
    if year < 100:
        year = _FIRST_YEAR + (year - _FIRST_YEAR) % 100
    month = found["month"].upper()
    month_number = _MONTHS.index(month) + 1 if month in _MONTHS else int(month)
    return parse_time(f"{year}{month_number:02}{found['day']}{found['clock']}")


def parse_time(text: str, whole: bool = False) -> str | None:
    """From ISO 8601 with any separators or none, or from NITF 2.0's form. Unless `whole`, more may follow it."""
    text = text.strip()
    if found := _NITF_2_0.match(text):
        return _from_parts(found)
    if not (found := _ISO.fullmatch(text) if whole else _ISO.match(text)):
        return None
    year, month, day, hour, minute, second, zone = found.groups()
    with suppress(ValueError, OverflowError):
        if hour is None:
            return written(date(int(year), int(month), int(day)))
        return written(
            datetime.fromisoformat(f"{year}-{month}-{day}T{hour}:{minute}:{second or '00'}{(zone or '').upper()}")
        )
    return None


def time_in_name(name: str) -> str | None:
    """The time in a file's name, if it is named as Maxar, Planet or Airbus names them."""
    return next((_from_parts(found) for pattern in _VENDORS_NAMES if (found := pattern.match(name))), None)


def dates_in(text: str) -> frozenset[str]:
    """Whatever reads as a date. It may be that of an order, so it can tell files apart but cannot date them."""
    dates = (parse_time(found[1] + found[3] + found[4]) for found in _ANY_DATE.finditer(text))
    return frozenset(filter(None, dates))
