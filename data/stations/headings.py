"""What a column heading means: its role, and any units, height or time zone that it states."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from ..units import conversion

# Headings as `compact` leaves them. Where a table has two for one role, the earlier here wins.
_HEADINGS = {
    "station": """station stationid stationcode stationnumber stationno stationidc stationidd stid stn stnid wmo wmoid
        site siteid codigoestacion estacion codigo 区站号 站号 台站号 站点编号 站点 台站 测站 气象站 id code""",
    "name": """name stationname sitename location place farm windfarm turbine nombreestacion nombre sitio
        站名 站点名称 台站名称 台站名 名称 地点 风电场""",
    "icao": "icao callsign",
    "usaf": "usaf",
    "wban": "wban",
    "time": """time datetime timestamp valid validtime obstime observationtime dateandtime utc fechaobservacion
        fechahora fechayhora 时间 观测时间 资料时间 日期时间 时次""",
    "date": "date fecha datum 日期 观测日期",
    "year": "year yr yyyy ano 年 年份",
    "month": "month mon mo mes 月 月份",
    "day": "day dy dia 日",
    "hour": "hour hr hh hora uhrzeit 时 小时",
    "minute": "minute min minuto 分 分钟",
    "lat": "lat latitude latitud 纬度",
    "lon": "lon longitude long lng longitud 经度",
    "elevation": "elevation elev altitude alt altitud elevacion stationheight 海拔 海拔高度 观测场海拔高度 测站高度",
    "height": """anemometerheight sensorheight measurementheight measuringheight windheight heightagl
        测风高度 观测高度""",
    "u": "u uwind windu ucomponent uwnd ugrd uas eastwardwind zonalwind u分量 u风 纬向风 东西向风",
    "v": "v vwind windv vcomponent vwnd vgrd vas northwardwind meridionalwind v分量 v风 经向风 南北向风",
    "speed": """speed windspeed wspd ws spd windspd ff sknt sped wins wins2mi wins10mi
        windvelocity velocidad velocidadviento
        velocidaddelviento valorobservado windgeschwindigkeit 风速""",
    "direction": """direction winddirection wdir wd dir winddir drct wind2mi wind10mi windfromdirection
        direccion direccionviento direcciondelviento windrichtung 风向""",
    "t2m": "t2m t temperature airtemperature temp airtemp tem tas tmpc tmpf temperatura temperatur 气温 温度",
    "units": "units unit speedunits speedunit unidadmedida unidad 单位",
    "quality": "quality qc qcflag qualityflag qualitycode flag windqc windflag speedqc speedflag 质量控制码 质控码",
    "wnd": "wnd",
    "tmp": "tmp",
}
_ROLES = {heading: (role, rank) for role, words in _HEADINGS.items() for rank, heading in enumerate(words.split())}
_IMPLIED = {"sknt": "kt", "sped": "mph", "tmpf": "degF", "tmpc": "degC", "utc": "utc", "fechaobservacion": "local"}
_FILLER = re.compile(r"\b(avg|mean|average|at|media|promedio|\d+ ?min)\b|\d+分钟|平均")
_HEIGHT = re.compile(r"(?<![\d.])(\d+(?:\.\d+)?) ?(?:m\b(?! ?/| s\b)|米(?![/每])(?:高度)?)|(?<=[a-z]) ?(\d{2,3})\b")
_EXTREME = re.compile(r"\b(max\w*|min|minim\w+|gusts?|peak|std?|sd|stdev)\b|最大|最小|极大|最高|最低")
_BRACKETS = re.compile(r"[(\[【]([^)\]】]*)[)\]】]")

STANDARD_HEIGHT = 10.0
ROLES = tuple(_HEADINGS)
WIND_ROLES = ("u", "v", "speed", "direction")
TIME_ROLES = ("time", "date", "hour")
ZONE_NOTE = re.compile(
    r"(utc|gmt|z)\s*([+-][\d:.]+)?|local( time)?|lst|ldt|lt|[a-z]{1,2}[sd]t|cet|cot|bjt|北京时间?|世界时"
)
TARGET_UNITS = {
    **dict.fromkeys(("u", "v", "speed"), "m s-1"),
    **dict.fromkeys(("direction", "lat", "lon"), "degree"),
    **dict.fromkeys(("elevation", "height"), "m"),
    "t2m": "K",
}


@dataclass(frozen=True)
class Heading:
    role: str
    note: str = ""  # units, or a time zone
    height: float | None = None
    rank: int = 0


def fold(text: str) -> str:
    """Lower case, without accents, full-width forms or runs of spaces, on which our patterns would backtrack."""
    if not text.isascii():
        decomposed = unicodedata.normalize("NFKD", text.replace("º", "°"))
        text = "".join(letter for letter in decomposed if not unicodedata.combining(letter))
    return " ".join(text.casefold().split())


def compact(text: str) -> str:
    return re.sub(r"[\W_]", "", fold(text))


def _is_note(role: str, text: str) -> bool:
    if role in TIME_ROLES:
        return bool(ZONE_NOTE.fullmatch(text))
    return role in TARGET_UNITS and conversion(text, TARGET_UNITS[role]) is not None


def _split(text: str, bracketed: str, height: float | None) -> Heading | None:
    """The longest known heading at the start of the text that is followed by nothing but a note."""
    for end in [len(text), *(gap.start() for gap in reversed(list(re.finditer(r"[\s,/]|(?<=[^\x00-\x7f])\w", text))))]:
        word, rest = compact(text[:end]), text[end:].strip(" ,/").removeprefix("in ")
        if word in _ROLES and (not rest or _is_note(_ROLES[word][0], rest)):
            return Heading(_ROLES[word][0], rest or bracketed or _IMPLIED.get(word, ""), height, _ROLES[word][1])
    return None


@lru_cache(4096)  # a folder of files repeats its headings
def interpret(heading: str) -> Heading | None:
    """`Wind speed 80 m (km/h)` is a speed, in km/h, at 80 m. None for a heading of no interest."""
    text, height = _FILLER.sub(" ", fold(heading).replace("_", " ")), None
    if _EXTREME.search(text) and text.strip() != "min":
        return None
    for attempt in range(2):
        bracketed = " ".join(_BRACKETS.findall(text)).strip(" ,")
        found = _split(_BRACKETS.sub(" ", text).strip(), bracketed, height)
        stated = _HEIGHT.search(text)
        if attempt or not stated or (found and found.role not in WIND_ROLES):
            break
        text, height = _HEIGHT.sub(" ", text, count=1), float(stated[1] or stated[2])
    at_screen_level = found and found.role == "t2m" and height and height <= 2
    return found if found and (height is None or found.role in WIND_ROLES or at_screen_level) else None
