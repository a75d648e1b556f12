"""The other end of the round trip of tables in peer_test.go.

`tables.py write DIR` saves Parquet files with pyarrow. The Go test reads each and saves it
again under DIR/back, as Parquet and as CSV. `tables.py check DIR` compares those.
"""

import datetime as dt
import sys
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

ROWS = 3000
STYLES: dict[str, dict[str, Any]] = {
    "snappy": {},
    "zstd-v2": {"compression": "zstd", "data_page_version": "2.0", "row_group_size": 700},
    "gzip-plain": {"compression": "gzip", "use_dictionary": False, "data_page_size": 500},
    "brotli-overflow": {"compression": "brotli", "dictionary_pagesize_limit": 100, "write_batch_size": 50},
    "lz4-decimals": {"compression": "lz4", "store_decimal_as_integer": True},
    "spark": {"compression": "none", "use_deprecated_int96_timestamps": True},
}


def columns() -> dict[str, tuple[Any, Any]]:
    """Each column as it is written, and the type in which it comes back."""
    rng = np.random.default_rng(0)

    def holes(values: Any, kind: Any = None) -> Any:
        mask = rng.random(ROWS) < 0.2
        mask[1000:1700] = True
        return pa.array(values, kind, mask=mask)

    small = rng.integers(-100, 100, ROWS)
    huge = rng.integers(-(2**63), 2**63 - 1, ROWS)
    words = [f"é{n}" for n in small]
    return {
        "z full": (pa.array(huge), pa.int64()),
        "i8": (holes(small, pa.int8()), pa.int64()),
        "u32": (holes(huge.astype("u4")), pa.int64()),
        "u64": (holes(huge.astype("u8")), pa.string()),
        "bool": (holes(small > 0), pa.bool_()),
        "f16": (holes((small / 7).astype("f2")), pa.float32()),
        "f32": (holes((small / 7).astype("f4")), pa.float32()),
        "f64": (holes(rng.normal(size=ROWS)), pa.float64()),
        "text": (holes(words), pa.string()),
        "category": (holes(words).dictionary_encode(), pa.string()),
        "bytes": (holes([b"\xff" + w.encode() for w in words]), pa.binary()),
        "money": (holes([Decimal(int(n)) / 4 for n in small], pa.decimal128(9, 2)), pa.float64()),
        "key": (holes([Decimal(int(n)) for n in huge], pa.decimal128(38, 0)), pa.int64()),
        "day": (holes((small * 500).astype("i4"), pa.date32()), pa.date32()),
        "ms": (holes(huge >> 22, pa.timestamp("ms")), pa.timestamp("us")),
        "ns": (holes(huge >> 1, pa.timestamp("ns")), pa.timestamp("ns")),
        "utc": (holes(huge >> 12, pa.timestamp("us", "UTC")), pa.timestamp("us", "UTC")),
        "none": (pa.nulls(ROWS), pa.float64()),
    }


def write(folder: Path) -> None:
    made = {name: array for name, (array, _) in columns().items()}
    made["list"] = pa.array([[1, 2]] * ROWS)
    made["box"] = pa.array([{"at": dt.time(9, 30)}, None, {"at": None}] * (ROWS // 3))
    for name, style in STYLES.items():
        pq.write_table(pa.table(made), folder / f"{name}.parquet", **style)
    pq.write_table(pa.table(made).slice(0, 0), folder / "empty.parquet")


def check(folder: Path) -> None:
    made = {name: array.cast(kind) for name, (array, kind) in columns().items()}
    want = pa.table(made | {"box.at": pa.array(["09:30:00", None, None] * (ROWS // 3))})
    for style in STYLES:
        got = pq.read_table(folder / f"{style}.parquet")
        assert got.column_names == want.column_names, (style, got.column_names)
        for name in want.column_names:
            if (style, name) != ("spark", "utc"):  # INT96 cannot say that it is in UTC
                assert got[name].equals(want[name]), (style, name, got[name], want[name])
    assert pq.read_table(folder / "empty.parquet").shape == (0, want.num_columns)
    options = pyarrow.csv.ConvertOptions(column_types=want.schema, strings_can_be_null=True)
    got = pyarrow.csv.read_csv(folder / "snappy.csv", convert_options=options)
    for name in want.column_names:
        assert got[name].equals(want[name]), ("csv", name, got[name], want[name])


if __name__ == "__main__":
    if sys.argv[1] == "write":
        write(Path(sys.argv[2]))
    else:
        check(Path(sys.argv[2]) / "back")
