"""Writes the same rows in each way that Arrow Go can't: run it in this directory, with pyarrow installed."""
import decimal

import pyarrow as pa
import pyarrow.parquet as pq


def column(value, kind):
    return pa.array([None if i % 7 == 3 else value(i) for i in range(100)], kind)


table = pa.table({
    "n": column(lambda i: i * i - 50, pa.int64()),
    "f": column(lambda i: i / 10, pa.float32()),
    "s": column(lambda i: f"key{i % 40}", pa.string()),
    "b": column(lambda i: i % 3 == 0, pa.bool_()),
    "d": column(lambda i: decimal.Decimal(i).scaleb(-2), pa.decimal128(20, 2)),
    "l": column(lambda i: list(range(i % 4)), pa.list_(pa.int32())),
})
split = dict.fromkeys(["n", "f", "d", "l.list.element"], "BYTE_STREAM_SPLIT")
delta = {"n": "DELTA_BINARY_PACKED", "s": "DELTA_LENGTH_BYTE_ARRAY", "d": "DELTA_BYTE_ARRAY"}
for name, options in {
    "checksums": dict(compression="snappy", write_page_checksum=True),
    "lz4-raw": dict(compression="lz4", data_page_version="2.0"),
    "split": dict(compression="gzip", use_dictionary=False, column_encoding=split),
    "delta": dict(compression="none", use_dictionary=False, column_encoding=delta, data_page_version="2.0"),
}.items():
    pq.write_table(table, name + ".parquet", data_page_size=1, write_batch_size=45, write_statistics=False,
                   store_schema=False, **options)
