"""Settings for fetching the published files: `download.*`."""

from dataclasses import dataclass, field


@dataclass
class DownloadOptions:
    base_url: str = "https://paddle-org.bj.bcebos.com/paddlescience"  # or a mirror with the same layout
    files: list[str] = field(default_factory=lambda: ["gfs", "wrf", "weights", "optimizer"])
    weights_dir: str = "."  # the data goes to datasets.ds_gfs_path and datasets.ds_wrf_path
    timeout_seconds: float = 60.0  # of silence from the server
