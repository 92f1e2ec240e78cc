// Package hfilepb holds the generated protobuf messages of the HFile format.
// The generated code is checked in: only `go generate` needs protoc.
package hfilepb

//go:generate sh -c "protoc --plugin=`go tool -n protoc-gen-go` --go_out=paths=source_relative:. *.proto"
