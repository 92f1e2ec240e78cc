#!/bin/sh
# Compiles hbase_messages.proto, mapping its imports to gohbase's generated package.
set -eu
gohbase=github.com/tsuna/gohbase
imports=$(go list -f '{{.Dir}}' $gohbase/pb)
options=paths=source_relative
for file in "$imports"/*.proto; do options=$options,M${file##*/}=$gohbase/pb; done
protoc --plugin=protoc-gen-go="$(go tool -n protoc-gen-go)" -I . -I "$imports" \
  --go_out=. --go_opt="$options" hbase_messages.proto
