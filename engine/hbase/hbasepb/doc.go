// Package hbasepb holds the generated HBase protobuf messages that gohbase's package pb lacks.
// The generated code is checked in: only `go generate` needs protoc.
package hbasepb

//go:generate sh generate.sh
