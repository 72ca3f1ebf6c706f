"""Cells as UTC times. A date that could be read two ways is refused."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd

from ...core.arrays import Array
from ...core.config.reading import StationOptions
from ...core.errors import KMCastError
from .headings import TIME_ROLES, ZONE_NOTE, fold
from .numbers import plain_numbers
from .table import Column, Table

DATE_ORDERS = ("dmy", "mdy", "ymd")
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_OFFSET = r"(?:utc|gmt|z)?\s*(?:(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?)?"
_CLOCK = (
    r"(?P<hour>\d\d?)(?:[:h时点]\s*(?:(?P<minute>\d\d?)(?:[:分](?:(?P<second>\d\d?(?:[.,]\d+)?)秒?)?)?)?"
    r"|(?P<packed>\d\d)(?P<packed_second>\d\d)?)?"
    rf"\s*(?:(?P<half>[ap])\.?\s*m\.?)?\s*(?P<zone>{_OFFSET})"
)
_CLOCK_ALONE = re.compile(_CLOCK)
_PART = r"(\d{1,4}|[a-z]{3,9})"
_STAMP = re.compile(rf"{_PART}([-/.年 ])\s*{_PART}[-/.月, ]\s*(\d{{1,4}})日?(?:(?:[t_,\s]+|(?<=日)){_CLOCK})?")
_COMPACT = re.compile(rf"((?:18|19|20|21)\d\d)()(\d\d)(\d\d)(?:[t_ ]?{_CLOCK})?")
_EPOCH = re.compile(r"1[0-7]\d{8}(\d{3})?")  # seconds or milliseconds; 18… to 21… are years
_ZONE_NAMES = {"北京时": "+8", "北京时间": "+8", "bjt": "+8", "cot": "-5", "世界时": "utc"}
_LOCAL_TIME = re.compile(
    r"北京时|local (standard )?time|hora local|\blst\b|(utc|gmt) ?[+-]0?[1-9]|time.?zone(?!.*\b(utc|gmt)\b)"
)
_MOST_OFFSET = timedelta(hours=14)
_NO_OFFSET = np.timedelta64("NaT", "s")


def _offset(match: re.Match[str]) -> timedelta:
    size = timedelta(hours=int(match["hours"] or 0), minutes=int(match["minutes"] or 0))
    return -size if match["sign"] == "-" else size


def _zone(name: str) -> tzinfo | None:
    text = _ZONE_NAMES.get(fold(name), fold(name))
    if match := re.fullmatch(_OFFSET, f"+{text}" if text[:1].isdigit() else text):
        return timezone(_offset(match)) if abs(_offset(match)) <= _MOST_OFFSET else None
    try:
        return ZoneInfo(name) if "/" in name else None  # CST and the like stand for several zones
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return None


def _table_zone(table: Table, options: StationOptions) -> tzinfo:
    """The zone of times that state none. A heading that states one outranks the option, as a cell would."""
    columns = [table[role] for role in TIME_ROLES if role in table and ZONE_NOTE.fullmatch(table[role].heading.note)]
    if columns and (zone := _zone(columns[0].heading.note)):
        return zone
    if options.time_zone is not None:
        if zone := _zone(str(options.time_zone)):
            return zone
        problem = f"'{options.time_zone}' is no time zone"
    elif columns:
        problem = f"'{columns[0].title}' is local time"
    elif hint := _LOCAL_TIME.search(table.preamble):
        problem = f"the lines above its header mention '{hint[0]}'"
    else:
        return UTC
    raise KMCastError(f"{table.path}: {problem}. Set stations.time_zone, such as America/Bogota, UTC+8 or UTC.")


def _clock(match: re.Match[str]) -> tuple[timedelta, timedelta | None]:
    """The time of day, where 24:00 ends the day, and its offset from UTC if it states one."""
    hour, minute = int(match["hour"] or 0), int(match["minute"] or match["packed"] or 0)
    second = round(float((match["second"] or match["packed_second"] or "0").replace(",", ".")))
    elapsed = timedelta(hours=hour % 12 + 12 * (match["half"] == "p") if match["half"] else hour, minutes=minute)
    if minute > 59 or second > 60 or elapsed > timedelta(days=1) or (match["half"] and hour > 12):
        raise ValueError("no such time of day")
    if match["zone"] and abs(_offset(match)) > _MOST_OFFSET:
        raise ValueError("no such zone")
    return elapsed + timedelta(seconds=second), _offset(match) if match["zone"] else None


def _date_order(column: Column, matches: list[re.Match[str] | None], options: StationOptions) -> str:
    """The order of those dates that do not start with the year."""
    numeric = [m for m in matches if m and len(m[1]) <= 2 and m[1].isdigit() and m[3].isdigit()]
    if options.date_order or not numeric:
        return options.date_order or "ymd"
    day_first = any(int(m[1]) > 12 or m[2] == "." for m in numeric)
    month_first = any(int(m[3]) > 12 for m in numeric)
    short_year = any(len(m[4]) < 4 for m in numeric)
    if short_year or (day_first == month_first and any(int(m[1]) != int(m[3]) for m in numeric)):
        cell = column.distinct[matches.index(next((m for m in numeric if int(m[1]) != int(m[3])), numeric[0]))]
        raise column.refusal_of(cell, "can be read in more than one order. Set stations.date_order to dmy, mdy or ymd.")
    return "dmy" if day_first else "mdy"


def _date(match: re.Match[str], order: str) -> datetime:
    first, second, third = match[1], match[3], match[4]
    if first.isalpha():
        order = "mdy"
    elif len(first) == 4:
        order = "ymd"
    elif second.isalpha():
        order = "dmy"
    parts = dict(zip(order, (first, second, third), strict=True))
    month = _MONTHS.index(parts["m"][:3]) + 1 if parts["m"].isalpha() else int(parts["m"])
    year = int(parts["y"]) if len(parts["y"]) == 4 else datetime.strptime(parts["y"], "%y").year
    if not 1700 < year < 2200:
        raise ValueError("no observation is that far away")
    return datetime(year, month, int(parts["d"]))


def _stamps(column: Column, options: StationOptions) -> tuple[Array, Array, bool]:
    """Each row's time as written, its offset from UTC (NaT if unstated), and whether any has a time of day."""
    texts = [text.removesuffix(".0") if text[:-2].isdigit() else text for text in map(fold, column.distinct)]
    matches = [_STAMP.fullmatch(text) or _COMPACT.fullmatch(text) for text in texts]
    order, times, offsets = _date_order(column, matches, options), [], []
    for cell, text, match in zip(column.distinct, texts, matches, strict=True):
        try:
            if match:
                elapsed, offset = _clock(match)
                times.append(_date(match, order) + elapsed)
            elif _EPOCH.fullmatch(text):
                times.append(datetime(1970, 1, 1) + timedelta(seconds=int(text[:10])))
                offset = timedelta(0)
            else:
                raise ValueError("no date")
        except ValueError:
            raise column.refusal_of(cell, "is not a date. Write times as 2022-01-31 13:00.") from None
        offsets.append(offset)
    timed = any(not match or match["hour"] for match in matches)
    return np.array(times, "M8[s]")[column.codes], np.array(offsets, "m8[s]")[column.codes], timed


def _clocks(column: Column) -> tuple[Array, Array]:
    """A column of times of day: 13:00, 1 PM, 13, or 1300."""
    texts = [fold(cell).removesuffix(".0") for cell in column.distinct]
    packed = any(text.isdigit() and len(text) > 2 for text in texts)  # then 30 is 00:30
    parsed = []
    for cell, text in zip(column.distinct, texts, strict=True):
        try:
            if not (match := _CLOCK_ALONE.fullmatch(text.zfill(4) if packed and text else text)):
                raise ValueError("no time of day")
            parsed.append(_clock(match))
        except ValueError:
            raise column.refusal_of(cell, "is not a time of day. Write it as 13:00.") from None
    elapsed, offsets = np.array(parsed, "m8[s]")[column.codes].T
    return elapsed, offsets


def _from_parts(table: Table, options: StationOptions) -> Array:
    parts = pd.DataFrame({role: plain_numbers(table[role], table, options) for role in ("year", "month", "day")})
    possible = parts.gt([1700, 0, 0]) & parts.lt([2200, 13, 32]) & (parts % 1 == 0)
    dates = pd.to_datetime(parts.where(possible), errors="coerce")
    if dates.isna().any():
        raise table["day"].refusal(int(dates.isna().argmax()), "makes no date with its month and four-digit year.")
    return np.asarray(dates, "M8[s]")


def _minutes(table: Table, options: StationOptions) -> Array:
    minutes = np.nan_to_num(plain_numbers(table["minute"], table, options)) if "minute" in table else np.zeros(1)
    if (wrong := (minutes < 0) | (minutes > 60)).any():
        raise table["minute"].refusal(
            int(wrong.argmax()), "is no minute of an hour. Rename the column if it is not one."
        )
    return np.asarray(60 * minutes).astype("m8[s]")


def _as_written(table: Table, options: StationOptions) -> tuple[Array, Array, Column | None]:
    """Times, their stated offsets, and the column that gives the time of day, if any does."""
    is_clock = "time" in table and not re.search(r"\d[-/.年 ]\w+[-/.月, ]+\d|\d{8}", fold(table["time"].distinct[0]))
    dated = table["time"] if "time" in table and not is_clock else table.get("date")
    if dated:
        times, offsets, timed = _stamps(dated, options)
    elif all(role in table for role in ("year", "month", "day")):
        times, offsets, timed = _from_parts(table, options), np.full(len(table), _NO_OFFSET), False
    elif "time" in table:
        times, offsets, timed = _stamps(dated := table["time"], options)
    else:
        raise table.lacks("the time", "time")
    clock = table["time"] if is_clock else table.get("hour")
    if clock and clock is not dated and not (times != times.astype("M8[D]")).any():  # Excel adds 0:00 to dates
        elapsed, offsets = _clocks(clock)
        return times + elapsed + _minutes(table, options), offsets, clock
    return times, offsets, dated if timed else None


def utc_times(table: Table, stations: Array, options: StationOptions) -> Array:
    """Naive UTC. Bare dates name days, not instants, and stay at 00:00."""
    times, offsets, clock = _as_written(table, options)
    unstated = np.isnat(offsets)
    if not clock or not unstated.any():
        return np.where(unstated, times, times - offsets)
    zone = _table_zone(table, options)
    if zone is UTC and (offsets[~unstated] != np.timedelta64(0)).any():
        raise clock.refusal(int(unstated.argmax()), "has no UTC offset, and other rows do. Set stations.time_zone.")
    # When clocks go back an hour comes twice: summer time first.
    rows = pd.DataFrame({"station": stations, "time": times})
    summer, winter = (
        np.asarray(
            pd.DatetimeIndex(times).tz_localize(zone, np.full(len(times), is_summer), "NaT").tz_convert(None), "M8[s]"
        )
        for is_summer in (True, False)
    )
    unclear = unstated & (np.isnat(summer) | ((summer != winter) & ~rows.duplicated(keep=False).to_numpy()))
    if unclear.any():
        raise clock.refusal(
            int(unclear.argmax()),
            f"is skipped or repeated by a clock change in {zone}. If the logger ignores summer time, set "
            "stations.time_zone to a fixed offset, such as UTC+1.",
        )
    return np.where(unstated, np.where(rows.duplicated(), winter, summer), times - offsets)
