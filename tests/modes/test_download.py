import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from kmcast.core.config.download import DownloadOptions
from kmcast.core.errors import KMCastError
from kmcast.modes import download as mode

NETCDF, PICKLE = b"\x89HDF" + bytes(range(256)) * 9000, b"\x80\x04weights"
PUBLISHED = {
    "/datasets/kmcast/GFS_all_spinup.nc": NETCDF + b"gfs",
    "/datasets/kmcast/WRF_all_spinup.nc": NETCDF + b"wrf",
    "/models/kmcast/I597500_E184_gen.pdparams": PICKLE + b"gen",
    "/models/kmcast/I597500_E184_opt.pdparams": PICKLE + b"opt",
}


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        fault = self.server.fault
        body = b"<html>Please sign in</html>" if fault == "page" else PUBLISHED[self.path]
        self.send_response(404 if fault == "missing" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if fault != "missing":
            self.wfile.write(body[: len(body) // 2] if fault in ("short", "stall") else body)
        if fault == "stall":
            self.rfile.read()  # until the client hangs up

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.requests, server.fault = [], None
        server.url = f"http://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def download(server, tmp_path, monkeypatch):
    """The mode without the command line, which is quicker."""
    monkeypatch.chdir(tmp_path)

    def call(gfs="gfs.nc", wrf="wrf.nc", **options):
        datasets = SimpleNamespace(ds_gfs_path=gfs, ds_wrf_path=wrf)
        mode.run(SimpleNamespace(datasets=datasets, download=DownloadOptions(server.url, **options)))

    return call


def files(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_files_arrive_where_the_documented_commands_look(run, server, tmp_path):
    output = run("mode=download", f"download.base_url={server.url}", cwd=tmp_path)
    places = ["dataset/GFS_all_spinup.nc", "dataset/WRF_all_spinup.nc"]
    places += ["I597500_E184_gen.pdparams", "I597500_E184_opt.pdparams"]
    assert files(tmp_path) == dict(zip(places, PUBLISHED.values(), strict=True))
    assert "%|" in output and "No checksum" in output


def test_only_the_chosen_files_that_are_missing_are_fetched(download, server, tmp_path):
    (tmp_path / "wrf.nc").write_bytes(b"mine")
    download(gfs="a/coarse.nc", files=["gfs", "wrf", "weights"], weights_dir="b")
    assert set(files(tmp_path)) == {"a/coarse.nc", "wrf.nc", "b/I597500_E184_gen.pdparams"}
    assert (tmp_path / "wrf.nc").read_bytes() == b"mine"
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("missing", "404"), ("short", "IncompleteRead"), ("stall", "timed out"), ("page", "something other")],
)
def test_a_failed_download_says_why_and_leaves_nothing(download, server, tmp_path, fault, cause):
    server.fault = fault
    with pytest.raises(KMCastError, match=f"GFS_all_spinup.nc.*{cause}.*download.base_url"):
        download(timeout_seconds=0.3 if fault == "stall" else 30)
    assert not files(tmp_path)


def test_bad_options_fail_before_any_request(download, server):
    with pytest.raises(KMCastError, match="download.files names 'era5'"):
        download(files=["gfs", "era5"])
    for path in ("wrf_*.nc", ["a.nc", "b.nc"], ".", None):
        with pytest.raises(KMCastError, match="datasets.ds_wrf_path"):
            download(wrf=path)
    assert not server.requests
