package credentials

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"testing"
)

var sampleCredentials = Credentials{
	Tokens: map[string]Token{
		"a": {bytes.Repeat([]byte("i"), 128), []byte("password"), "HDFS_DELEGATION_TOKEN", "ha-hdfs:one"},
		"b": {bytes.Repeat([]byte("j"), 300), []byte("password"), "HBASE_AUTH_TOKEN", "cluster-id"},
	},
	SecretKeys: map[string][]byte{"key": []byte("password")},
}

func TestBothFormatsRoundTripAndRejectTruncation(t *testing.T) {
	for _, format := range []Format{Writable, Protobuf} {
		data := sampleCredentials.Marshal(format)
		if parsed, err := Parse(data); err != nil || !reflect.DeepEqual(parsed, sampleCredentials) {
			t.Errorf("format %d: Parse returned %v, error %v; expected sampleCredentials", format, parsed, err)
		}
		for size := range len(data) {
			if _, err := Parse(data[:size]); err == nil {
				t.Errorf("format %d: Parse accepted input truncated to %d of %d bytes", format, size, len(data))
			}
		}
	}
}

func TestVIntMatchesWritableUtils(t *testing.T) {
	for value, expected := range map[int]string{127: "\x7f", 128: "\x8f\x80", 300: "\x8e\x01\x2c"} {
		if actual := string(appendVInt(nil, value)); actual != expected {
			t.Errorf("appendVInt(%d) = %q, expected %q", value, actual, expected)
		}
	}
}

func TestParseOwner(t *testing.T) {
	for identifier, expected := range map[string]string{"\x00\x05etl@A\x04yarn": "etl@A", "\x00\x05etl": "", "": ""} {
		if actual := (Token{Identifier: []byte(identifier)}).ParseOwner(); actual != expected {
			t.Errorf("identifier %q: ParseOwner() = %q, expected %q", identifier, actual, expected)
		}
	}
}

func TestFormattingOmitsSecrets(t *testing.T) {
	if text := fmt.Sprintf("%s %s", sampleCredentials, sampleCredentials.Tokens); strings.Contains(text, "password") {
		t.Errorf("formatted credentials %q contain the password", text)
	}
}
