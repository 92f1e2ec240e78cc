-- Copies a table cell for cell: every version and delete marker, with its timestamp.
--
--   hferry run @copy-table snapshot:orders_monday --table orders_copy --create
--   hferry run @copy-table hbase://old-zk:2181/orders --table orders --prefix 2024-
--
-- The scan flags select a part of the table: the copy has the cells that the scan shows, and the
-- delete markers within its keys, columns and time range. If the target already has rows, those
-- markers delete there too. Cells keep their TTLs and visibility labels. The job is idempotent.
input = { versions = 2147483647, raw = true }

function map(row)
  copy(row.key, row)
end
