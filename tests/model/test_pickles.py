import pickle
import struct

import numpy as np
import pytest

from kmcast.model.pickles import load_arrays


@pytest.mark.parametrize("protocol", [3, 4])
def test_arrays_of_any_order_and_byte_order_are_read(tmp_path, protocol):
    values = np.arange(24).reshape(2, 3, 4)
    arrays = [values.astype("f4"), np.asfortranarray(values, ">f8"), values.astype("f2")[:, ::2], np.array(1.5)]
    (tmp_path / "file").write_bytes(pickle.dumps(arrays, protocol))
    for found, expected in zip(load_arrays(tmp_path / "file"), arrays, strict=True):
        np.testing.assert_array_equal(found.values, expected)


@pytest.mark.parametrize(
    "code",
    [
        pickle.LONG_BINPUT + struct.pack("<I", 10**7),
        pickle.FRAME + struct.pack("<Q", 10**8),
        pickle.BYTEARRAY8 + struct.pack("<Q", 10**8),
    ],
)
def test_sizes_beyond_the_file_are_refused_before_they_are_allocated(tmp_path, code):
    (tmp_path / "file").write_bytes(pickle.EMPTY_DICT + code + pickle.STOP)
    with pytest.raises((pickle.UnpicklingError, ValueError), match="damaged|only 1 remain"):
        load_arrays(tmp_path / "file")
