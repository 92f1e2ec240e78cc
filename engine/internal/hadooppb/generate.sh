#!/bin/sh
# Compiles hadoop_messages.proto.
set -eu
protoc --plugin=protoc-gen-go="$(go tool -n protoc-gen-go)" --go_out=. --go_opt=paths=source_relative \
  hadoop_messages.proto
