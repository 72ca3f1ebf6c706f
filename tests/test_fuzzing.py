"""Damaged input to the parsers that we wrote gives a result or a KMCastError, soon and in little memory.

KMCAST_FUZZ_CASES=5000 lengthens each test, and KMCAST_FUZZ_SEED picks other cases.
"""

import gzip
import os
import pickle
import re
import signal
import tracemalloc
from contextlib import suppress

import numpy as np
import pytest

from kmcast import KMCastError, open_stations
from kmcast.core.config.energy import EnergyOptions
from kmcast.core.config.reading import StationOptions
from kmcast.data.energy.turbines import open_turbine
from kmcast.data.stations import open_sites
from kmcast.model.published import ADAM_SLOTS, PublishedCheckpoint

CASES, SEED = int(os.environ.get("KMCAST_FUZZ_CASES", 30)), int(os.environ.get("KMCAST_FUZZ_SEED", 0))
STATIONS = {
    "plain": "Mast\nstation,time (UTC+1),lat,lon,speed,direction,temp,qc\n,,°N,°E,m/s,deg,C,\n"
    "A,2022-01-13 05:00,11°30'N,-72.9,5.5,270,20,ok\nB,13 Jan 2022 6:00 PM,11.6,-72.8,0,calm,-9999,bad\nEnd\n",
    "parts": "区站号;年;月;日;时;分;u10;v10;测风高度;海拔\n"
    "58362;2022;1;13;5;30;1,5;-2,5;80;4\n58362;2022;1;13;24;0;3;4;80;4\n",
    "spaces": "date hour lat lon speed units\n13/01/2022 0500 1.5 2.5 3 kt\n14/01/2022 2330 1.6 2.5 4 m/s\n",
    "isd": '"STATION","DATE","LATITUDE","LONGITUDE","ELEVATION","NAME","WND","TMP"\n'
    '"01234599999","2023-01-01T00:15:00","37.6","-120.9","26.5","A, B","260,5,N,0046,5","+0106,5"\n'
    '"01234599999","2023-01-01T01:15:00Z","37.6","-120.9","26.5","A, B","999,9,C,0000,1","+9999,9"\n',
    "isd-lite": "2020 03 01 01   -10   -40 10200   200    25 -9999 -9999 -9999\n"
    "2020 03 01 02 -9999   -44 10240     0     0     4     0 -9999\n",
    "asos": "#DEBUG: Time Zone -> Etc/UTC\nstation,valid,tmpf,drct,sknt,metar\n"
    "XYZ,2019-11-01 00:24,66.00,180.00,26.00,KXYZ 18026KT\nXYZ,2019-11-01 00:51,M,M,0.00,M\n",
}
SITES = "USAF,WBAN,name,lat,lon,elev,hub_height\n012345,99999,A,11.5,-72.9,4,90\n012346,99999,B,11.6,72.8 W,5,\n"
CURVE = "Wind speed [m/s],Power [kW],Cp\n3,0,0\n5,400.5,0.4\n12,2000,0.4\n25,2000,0.1\n"
AWKWARD = [
    *["", " ", ",", ";", "\t", '"', "\n", "\r", "\0", "-", ".", ":", "/", "#", "(", "\x0c", "\u2028", "\ufeff"],
    *["0", "-1", "1.5", "24", "99", "1e999", "-1e308", "1e-999", "1e18", "nan", "inf", "M", "²", "٣", "½", "年", "é"],
    *["0000", "9999", "+99:99", "time", "lat", "speed", "wnd", "9" * 20, "9" * 5000, " " * 3000, "1," * 1000],
]


def damage_bytes(data, random):
    data = bytearray(data)
    for _ in range(random.integers(1, 4)):
        at, size = random.integers(len(data) + 1), int(random.choice([1, 1, 1, 2, 4, 8]))
        source = random.integers(len(data) + 1)
        changes = [(size, random.bytes(size)), (size, b"\x7f" * size), (size, b""), (0, data[source : source + 20])]
        length, new = (len(data), b"") if random.random() < 0.05 else changes[random.integers(len(changes))]
        data[at : at + length] = new
    return bytes(data)


def damage_text(text, random):
    """Mostly whole words and lines, since few changes of bytes get past the header."""
    if random.random() < 0.2:
        return damage_bytes(text.encode(), random)
    for _ in range(random.geometric(0.7)):
        parts = list(re.finditer(random.choice([r"\d+", r"\d+", r"\w+", r"\W", r"[^,;\n]+", r".*\n"]), text))
        if parts:
            own, other = (parts[at] for at in random.integers(len(parts), size=2))
            word = AWKWARD[random.integers(len(AWKWARD))]
            new = [word, word, word, own[0] + word, other[0], ""][random.integers(6)]
            text = text[: own.start()] + new + text[own.end() :]
    return text.encode()


def fuzz(path, original, read, damage=damage_text, cases=CASES):
    """A failure leaves its input at `path`."""
    path.write_bytes(original.encode() if isinstance(original, str) else original)
    read(path)
    random = np.random.default_rng([SEED, len(original)])
    previous = signal.signal(signal.SIGPROF, lambda *_: pytest.fail(f"{path} takes too long"))
    try:
        for _ in range(cases):
            path.write_bytes(damage(original, random))
            signal.setitimer(signal.ITIMER_PROF, 2)
            with suppress(KMCastError):
                read(path)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)


def read_stations(path):
    frame = open_stations(path)
    assert frame.time.between("1700", "2201").all()
    assert not (frame.speed.abs() > 300).any() and not (frame.t2m.sub(260).abs() > 100).any()
    assert not np.isinf(frame.select_dtypes("number")).any(axis=None)


@pytest.mark.filterwarnings("error::RuntimeWarning")
class TestTables:
    @pytest.mark.parametrize("kind", STATIONS)
    def test_stations(self, tmp_path, kind):
        fuzz(tmp_path / "012345-99999-2020", STATIONS[kind], read_stations)

    def test_compressed_stations(self, tmp_path):
        fuzz(tmp_path / "table.gz", gzip.compress(STATIONS["asos"].encode(), mtime=0), read_stations, damage_bytes)

    def test_positions(self, tmp_path):
        (lite := tmp_path / "012345-99999-2020").write_text(STATIONS["isd-lite"])
        fuzz(tmp_path / "places.csv", SITES, lambda path: open_stations(lite, path))

    def test_sites(self, tmp_path):
        fuzz(tmp_path / "sites.csv", SITES, open_sites)

    def test_power_curves(self, tmp_path):
        def read(path):
            turbine = open_turbine(str(path), EnergyOptions(), StationOptions())
            assert np.isfinite(turbine.daily_power(np.arange(30.0), np.array(1.2), 0)).all()

        fuzz(tmp_path / "curve.csv", CURVE, read)


@pytest.mark.parametrize("damaged", ["gen", "opt"])
def test_published_checkpoints(tmp_path, damaged):
    key, values = "denoise_fn.downs.1.weight", np.ones((2, 3), "f")
    adam = {f"w_{slot}_0": (slot, values[0, :1].copy()) for slot in ADAM_SLOTS}
    files = {
        "gen": pickle.dumps({key: values, "StructuredToParameterName@@": {key: "w"}}, 4),
        "opt": pickle.dumps({"iter": 7, "optimizer": adam}, 4),
    }
    for name, content in files.items():
        (tmp_path / f"x_{name}.pdparams").write_bytes(content)

    def read(path):
        tracemalloc.start()
        try:
            PublishedCheckpoint(path).optimizer_state()
        except KMCastError as error:
            assert not isinstance(error.__cause__, MemoryError)
            raise
        finally:
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            assert peak < 2**22

    fuzz(tmp_path / f"x_{damaged}.pdparams", files[damaged], read, damage_bytes, 5 * CASES)
