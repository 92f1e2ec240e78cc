// Package hadooppb holds generated Hadoop protobuf messages, whose types in hdfs/v2 are internal to that library.
// The generated code is checked in: only `go generate` needs protoc.
package hadooppb

//go:generate sh generate.sh
