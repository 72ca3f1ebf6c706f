"""Station tables: real files, and one set of observations as many people would save it."""

import gzip
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from kmcast import KMCastError, open_stations
from kmcast.data.stations import open_sites

NAN = float("nan")
HEADER = "station,time,lat,lon,speed,direction\n"
ROW = "A,2022-01-13 05:00,11.5,-72.9,5.5,270\n"


@pytest.fixture(scope="module")
def real(shared):
    return shared / "data/formats/stations"


@pytest.fixture
def save(tmp_path):
    def write(text, name="table.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


def wind_at(frame, time):
    (row,) = frame[frame.time == time].itertuples()
    return pytest.approx((row.u10, row.v10, row.speed), abs=1e-3, nan_ok=True)


def test_isd(real):
    frame = open_stations(real / "72492623258_2023_head.csv", time_zone="UTC-8")
    assert list(frame) == ["station", "time", "lat", "lon", "elevation", "u10", "v10", "speed", "t2m"]
    assert wind_at(frame, "2023-01-01 00:15") == (4.530, 0.799, 4.6)
    assert wind_at(frame, "2023-01-02 12:53") == (0, 0, 0)
    assert wind_at(frame, "2023-01-03 04:53") == (NAN, NAN, 2.1)
    assert wind_at(frame, "2023-01-01 07:59") == (NAN, NAN, NAN)
    assert (frame.speed == 0).mean() == pytest.approx(0.25, abs=0.01)
    first = frame.iloc[0]
    assert (first.station, first.lat, first.lon, first.elevation) == ("72492623258", 37.62544, -120.95492, 26.5)
    assert first.t2m == pytest.approx(283.75)


@pytest.mark.parametrize("flag", "2367")
def test_isd_quality_flags(save, flag):
    rows = [f'1,2023-01-01T00:00,"090,{flag},N,0040,1","+0100,{flag}"', f'1,2023-01-01T01:00,"090,1,N,0040,{flag}",']
    frame = open_stations(save("\n".join(["STATION,DATE,WND,TMP", *rows])))
    assert wind_at(frame, "2023-01-01 00:00") == (NAN, NAN, 4)
    assert wind_at(frame, "2023-01-01 01:00") == (NAN, NAN, NAN)
    assert frame.t2m.isna().all()


def test_isd_lite_is_placed_by_usaf_and_wban_together(real, tmp_path):
    packed = tmp_path / "725755-24101-2014.gz"
    packed.write_bytes(gzip.compress((real / packed.stem).read_bytes()))
    frame = open_stations([packed, real / "642820-99999-2014"], real / "isd-history_cut.csv")
    assert wind_at(frame, "2014-01-01 01:00") == (1.300, 2.252, 2.6)
    assert frame.iloc[0][["station", "lat", "lon", "elevation"]].tolist() == ["725755-24101", 41.117, -111.967, 1459.7]
    assert frame.iloc[-1][["station", "lat", "lon"]].tolist() == ["642820-99999", -7.283, 27.433]
    assert frame.iloc[-1][["u10", "v10", "speed"]].isna().all()


def test_asos(real, save):
    frame = open_stations(real / "asos_jfk_head.txt")
    assert wind_at(frame, "2019-11-01 00:24") == (0, 13.376, 13.376)
    assert frame.lat.isna().all()
    assert frame.t2m[0] == pytest.approx(292.039, abs=1e-3)
    assert (open_stations(real / "asos_jfk_head.txt", save("icao;lat;lon\nKJFK;40,64;-73,76")).lat == 40.64).all()


def test_components_in_unstated_knots_are_not_trusted(real):
    frame = open_stations(real / "SFC_obs_head.csv")
    assert wind_at(frame[frame.station == "YUM"], "1993-03-12 06:00") == (2.315, -4.010, 4.63)
    stored = pd.read_csv(real / "SFC_obs_head.csv")
    given = stored.uwind.notna()
    np.testing.assert_allclose(frame.u10[given], stored.uwind[given] * 1852 / 3600, atol=1e-6)


def test_a_file_damaged_by_a_spreadsheet_is_refused(real, save):
    with pytest.raises(KMCastError, match=r"Velocidades_viento_prueba.csv, line \d+"):
        open_stations(real / "Velocidades_viento_prueba.csv")
    lines = (real / "Velocidades_viento_prueba.csv").read_text().splitlines(keepends=True)
    with pytest.raises(KMCastError, match=r"line 2: '1.925.916.667' in the column 'latitud' is not a number"):
        open_stations(save("".join(lines[:3])))
    intact = open_stations(save(lines[0] + lines[5]), time_zone="America/Bogota")
    assert wind_at(intact, "2019-05-11 18:40") == (NAN, NAN, 0.9045)


SAME_OBSERVATION = {
    "plain": HEADER + ROW,
    "decimal commas": "Station;Time;Lat;Lon;Speed;Direction\r\nA;13.01.2022 05:00;11,5;-72,9;5,5;270\r\n",
    "quoted commas": HEADER + 'A,2022-01-13 05:00,"11,5","-72,9","5,500",270',
    "titles": "Wind speed and direction at station A\nStation,A\n\nsep=,\n"
    + HEADER
    + "\n"
    + ROW
    + "Total,,,,5.5,\nEnd\n",
    "byte-order mark": "\ufeff" + HEADER.upper() + ROW,
    "numbered rows": "id," + HEADER.replace("station", "name") + "1," + ROW,
    "comments": "#DEBUG: Time Zone -> Etc/UTC\n" + HEADER + ROW,
    "tabs": (HEADER + ROW).replace(",", "\t"),
    "spaces": (HEADER + ROW).replace(",", "   "),
    "joined downloads": HEADER + ROW + HEADER + ROW,
    "components": "site,timestamp,latitude,longitude,U10,V10\nA,2022-01-13T05:00:00Z,11.5,287.1,5.5,0\n",
    "units in headings": "id,Time (UTC-5),lat,lon,Wind Speed [km/h],wind_dir_deg\nA,2022-01-13 00:00,11.5,-72.9,19.8,W",
    "units as suffixes": "id,time_utc,lat,lon,wind_speed_10m_kmh,WD10\nA,202201130500,11.5,-72.9,19.8,270",
    "units in cells": HEADER + "A,1/13/2022 5:00 AM,11°30'N,72.9 W,19.8 km/h,270°",
    "units row": HEADER + ",UTC+8,°N,°E,0.1 m/s,deg\nA,2022-01-13 13:00,11.5,-72.9,55,270",
    "offset": HEADER + "A,2022-01-13T10:30+05:30,11.5,−72.9,５.５,270",
    "date and clock": "station,date,time,lat,lon,speed,dir\nA,13 Jan 2022,0500,11.5,-72.9,5.5,270",
    "hour 24": "station,date,hour (UTC-5),lat,lon,speed,dir\nA,2022/1/12,24:00,11.5,-72.9,5.5,270",
    "epoch": HEADER + "A,1642050000,11.5,-72.9,5.5,270",
    "chinese": "区站号,年,月,日,时,纬度,经度,10米风速（米/秒）,2分钟平均风向(度)\nA,2022,1,13,5,11.5,-72.9,5.5,西风",
    "beijing time": "站点，时间（北京时），纬度，经度，风速m/s，风向\n"
    "A，2022年1月13日13时，北纬11.5，西经72.9，5.5，270",
    "spanish": "Estación;Fecha;Hora;Latitud;Longitud;Velocidad (m/s);Dirección\n"
    "A;13/01/2022;5:00 a. m.;11,5;-72,9;5,5;270",
    "two heights": "station,time,lat,lon,ws80,wd80,ws10,wd10\nA,2022-01-13 05:00,11.5,-72.9,9,200,5.5,270",
}


@pytest.mark.parametrize("text", SAME_OBSERVATION.values(), ids=SAME_OBSERVATION)
def test_ways_to_save_one_observation(save, text):
    (row,) = open_stations(save(text)).itertuples()
    assert (row.station, row.time) == ("A", pd.Timestamp("2022-01-13 05:00"))
    assert (row.lat, row.lon, row.u10, row.v10, row.speed) == pytest.approx((11.5, -72.9, 5.5, 0, 5.5))


@pytest.mark.parametrize(("name", "encoding"), [("宝山", "gb18030"), ("宝山", "utf-16"), ("Rafael Núñez", "cp1252")])
def test_other_encodings_are_stated_not_guessed(save, name, encoding):
    path = save(HEADER + ROW.replace("A", name), encoding=encoding)
    with pytest.raises(KMCastError, match=f"stations.encoding.*{encoding}"):
        open_stations(path)
    assert open_stations(path, encoding=encoding).station[0] == name


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("0,", (0, 0, 0)),
        ("0,999", (0, 0, 0)),
        ("calm,C", (0, 0, 0)),
        ("0.2,999017", (0, 0, 0)),
        (",静风", (0, 0, 0)),
        ("2,VRB", (NAN, NAN, 2)),
        ("2,990", (NAN, NAN, 2)),
        ("2,360", (0, -2, 2)),
        *((f"{mark},90", (NAN, NAN, NAN)) for mark in ("", "M", "n/a", "--", -9999, 999.9, 99.9, 32766, 999999, -1)),
    ],
)
def test_calm_variable_and_missing(save, cells, expected):
    frame = open_stations(save(f"time,speed,direction\n2022-01-13,{cells}"), missing=["-1.0"])
    assert wind_at(frame, "2022-01-13") == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + ROW.replace("2022-01-13", "01/02/2022"), "line 2: '01/02/2022 05:00'.*stations.date_order"),
        (HEADER + ROW + ROW.replace("01-13", "02-30"), "line 3: '2022-02-30 05:00'.*not a date"),
        (HEADER + ROW.replace("2022-01-13 05:00", "44574.2"), "line 2: '44574.2'.*not a date"),
        (HEADER + ROW + ROW.replace("5.5", "5,5"), "line 3 has 7 cells"),
        (HEADER + ROW + ROW[:-6], "line 3 has 5 cells"),
        (HEADER + ROW + ROW.replace("5.5", '"5,5"'), "line 3: '5,5'.*decimal comma"),
        (HEADER + ROW.replace("5.5", "5.5x"), "line 2: '5.5x'.*not a number"),
        (HEADER + ROW.replace("5.5,270", "270,5.5"), "line 2: '270'.*outside 0 to 90"),
        (HEADER + ROW.replace("11.5,-72.9", "121.4,31.2"), "line 2: '121.4'.*outside -90 to 90"),
        (HEADER + ROW + ROW[1:], "line 3.*without a station"),
        (HEADER + ROW + ROW.replace("05:00", "06:00+08:00"), "line 2.*no UTC offset"),
        (HEADER.replace("speed", "speed (Bft)") + ROW, "unknown units, 'bft'"),
        (HEADER.replace("time", "time (local)") + ROW, "local time.*stations.time_zone"),
        (HEADER.replace("direction", "speed") + ROW, "both 'speed' and 'speed'"),
        (HEADER.replace("speed", "gust") + ROW, "no column for the wind"),
        (HEADER.replace("time", "when") + ROW, "no column for the time"),
        (HEADER.replace("direction", "direction (to)") + ROW, "that the wind blows from"),
        ("time,sknt,u,v\n2022-01-01,5,3,4", "'sknt' states its units and 'u' does not"),
        (HEADER + ROW.replace("2022", "9999"), "line 2.*not a date"),
        (HEADER + ROW.replace("270", '"270') + ROW, "line 2.*unclosed quotation mark"),
        (HEADER + ROW.replace("A", "7.24926E+10"), "line 2.*lost digits"),
        (HEADER + ROW.replace("05:00", "05:00+99:00"), "line 2.*not a date"),
        ("year,month,day,speed\n2022,1,113,5", "line 2.*makes no date"),
        ("date,hour,minute,speed\n2022-01-13,5,9999,5", "line 2.*no minute"),
        ("2014 01 01 99 -11 -42 10243 210 26 0 0 0", "line 1.*not ISD-Lite"),
        pytest.param(HEADER + ROW.replace("05:00", "05:00" + " " * 9000 + "x"), "not a date", id="many spaces"),
        pytest.param(HEADER + "A" * 70_000, "a line of 65,536", id="no line ends"),
        (HEADER, "no rows"),
        ("", "empty"),
        (ROW, "no header"),
        ("Units: knots\n" + HEADER + ROW, "mention 'knots'.*stations.speed_units"),
        ("观测时间为北京时\n" + HEADER + ROW, "mention '北京时'.*stations.time_zone"),
        (HEADER.replace("speed", "speed (max)") + ROW, "no column for the wind"),
        ("2014 01 01 01 -11 -42 10243 210 26 0 0 0\n2014 01 01 02 -10", "line 2.*not ISD-Lite"),
    ],
)
def test_ambiguous_or_damaged_tables_are_refused(save, text, message):
    with pytest.raises(KMCastError, match=f"table.csv.*{message}"):
        open_stations(save(text))


def test_units_zone_order_height_and_headings_can_be_stated(save):
    frame = open_stations(
        save("when,FF_avg,DD\n01/02/22 08:00,20,180"),
        columns={"time": "When", "direction": "DD"},
        speed_units="kt",
        time_zone="Asia/Shanghai",
        date_order="dmy",
        height=100,
        roughness=0.1,
    )
    speed = 20 * 1852 / 3600 * 2 / 3  # ln(100) / ln(1000)
    assert wind_at(frame, "2022-02-01 00:00") == (0, speed, speed)
    assert frame.station[0] == "table"


def test_the_hour_that_comes_twice(save):
    rows = [f"2022-10-30 0{hour}:30,1" for hour in (1, 2, 2, 3)]
    frame = open_stations(save("\n".join(["time,speed", *rows])), time_zone="Europe/Zurich")
    assert frame.time.dt.hour.tolist() == [23, 0, 1, 2]
    with pytest.raises(KMCastError, match="line 3.*clock change"):
        open_stations(save("\n".join(["time,speed", *rows[:2]])), time_zone="Europe/Zurich")


def test_quality_columns(save):
    text = "time,speed,QC\n2022-01-01,1,{}\n2022-01-02,2,{}"
    assert open_stations(save(text.format("ok", "Suspect"))).speed.isna().tolist() == [False, True]
    assert open_stations(save(text.format(0, 1)), good_flags=["1"]).speed.isna().tolist() == [True, False]
    with pytest.raises(KMCastError, match="stations.good_flags"):
        open_stations(save(text.format(0, 1)))


def test_station_numbers_as_spreadsheets_format_them(save):
    rows = [f"{number};2022-01-0{day};1" for day, number in enumerate(["58362", "58362.0", "58,362", "58 362"], 1)]
    assert set(open_stations(save("\n".join(["station;date;speed", *rows]))).station) == {"58362"}


def test_a_station_has_its_commonest_spelling(save):
    names = ["jfk", "JFK.", "ＪＦＫ", "JFK\0", "JFK", "JFK", "Nu\u0301n\u0303ez"]
    rows = [f"{name},2022-01-0{day},1" for day, name in enumerate(names, 1)]
    assert set(open_stations(save("\n".join(["station,date,speed", *rows]))).station) == {"JFK", "Núñez"}


def test_impossible_values_in_noaas_files_are_missing(save):
    lite = save("2014 01 01 01 8000 -42 10243 210 7000 0 0 0", "lite")
    full = save('STATION,DATE,WND,TMP\n1,2023-01-01T00:00,"090,1,N,7000,1","+8000,1"')
    assert open_stations([lite, full])[["speed", "t2m"]].isna().all(axis=None)


def test_columns_that_are_not_needed_take_no_memory(save):
    peaks = []
    for width in (1, 60):
        rows = (f"2022-01-13,5{f',x{row}' * width}\n" for row in range(5000))
        path = save(f"date,speed{',remark' * width}\n" + "".join(rows))
        tracemalloc.start()
        open_stations(path)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 5e6  # the cells would take 19 MB


def test_conflicting_repeats_are_reported(save, caplog):
    assert open_stations(save(HEADER + ROW + ROW.replace("5.5", "7"))).speed.tolist() == [5.5]
    assert "1 had another wind" in caplog.text


def test_positions_from_the_config_and_a_second_table(save):
    path = save(
        "station,date,u,v\nSKCG,2022-01-01,1,2\nRAFAEL NÚÑEZ,2022-01-01,1,2\n00123,2022-01-01,1,2\nX,2022-01-01,1,2"
    )
    positions = {"Rafael Nunez": {"lat": 10.442, "lon": -75.513, "aliases": ["SKCG"]}}
    frame = open_stations(path.parent, save("站号,纬度,经度\n123,31.4,121.45", "places.csv"), positions=positions)
    np.testing.assert_array_equal(frame.lat, [10.442, 10.442, 31.4, NAN])
    with pytest.raises(KMCastError, match="gives X more than one position"):
        open_stations(path, save("station,lat,lon\nX,1,1\nX,2,2", "places.csv"))
    with pytest.raises(KMCastError, match="stations.positions.X"):
        open_stations(path, positions={"X": {"lat": 1}})


def test_sites_keep_their_other_columns(save):
    sites = open_sites(
        save("Planned farms\nName;Latitude (°N);Longitude (°W);hub_height;owner\n大丰;11,5;72,9;90,5;Acme")
    )
    assert sites.to_dict("records") == [
        {"station": "大丰", "lat": 11.5, "lon": -72.9, "hub_height": 90.5, "owner": "Acme"}
    ]
    with pytest.raises(KMCastError, match="line 3.*no position"):
        open_sites(save("site,lat,lon\nA,1,2\nB,,2"))
    with pytest.raises(KMCastError, match="'A' is listed twice"):
        open_sites(save("site,lat,lon\nA,1,2\nA,3,2"))
