// Package credentials reads and writes Hadoop's token storage file (org.apache.hadoop.security.Credentials), which
// HADOOP_TOKEN_FILE_LOCATION names. No error or formatted value contains a password or a key.
//
// The file is "HDTS", a format byte, and then:
//
//	Writable: count | (alias, identifier, password, kind, service)... | count | (alias, key)...
//	Protobuf: varint length | CredentialsProto
//
// In the Writable format a count is a VInt of WritableUtils, and each item is a VInt length and that many bytes.
package credentials

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
)

// A Format is the encoding of a token file.
type Format byte

// Every release of Hadoop reads Writable. Protobuf needs Hadoop 3.
const (
	Writable Format = iota
	Protobuf
)

// FileVariable is the environment variable that holds the path of a token file.
const FileVariable = "HADOOP_TOKEN_FILE_LOCATION"

// The values of Token.Kind that hferry logs in with.
const (
	HDFSKind  = "HDFS_DELEGATION_TOKEN"
	HBaseKind = "HBASE_AUTH_TOKEN"
)

const magic = "HDTS"

var errMalformed = errors.New("the token file is truncated or malformed")

// A Token is a delegation token.
type Token struct {
	Identifier, Password []byte
	Kind, Service        string
}

// Format implements fmt.Formatter, and omits the password.
func (t Token) Format(f fmt.State, _ rune) { fmt.Fprintf(f, "%s for %s", t.Kind, t.Service) }

// listFields returns the fields in the order of the Writable format.
func (t Token) listFields() [][]byte {
	return [][]byte{t.Identifier, t.Password, []byte(t.Kind), []byte(t.Service)}
}

// Credentials is the contents of a token file. Both maps are keyed by alias.
type Credentials struct {
	Tokens     map[string]Token
	SecretKeys map[string][]byte
}

// Format implements fmt.Formatter, and omits the secrets.
func (c Credentials) Format(f fmt.State, _ rune) {
	fmt.Fprintf(f, "%d tokens and %d secret keys", len(c.Tokens), len(c.SecretKeys))
}

// ListTokens returns the tokens of kind, sorted by alias.
func (c Credentials) ListTokens(kind string) []Token {
	var tokens []Token
	for _, alias := range slices.Sorted(maps.Keys(c.Tokens)) {
		if c.Tokens[alias].Kind == kind {
			tokens = append(tokens, c.Tokens[alias])
		}
	}
	return tokens
}

// FindToken returns a token of kind for service, regardless of its alias.
func (c Credentials) FindToken(kind, service string) (Token, bool) {
	for _, token := range c.ListTokens(kind) {
		if token.Service == service {
			return token, true
		}
	}
	return Token{}, false
}

// ReadFile parses the local file at path.
func ReadFile(path string) (Credentials, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return Credentials{}, err
	}
	parsed, err := Parse(data)
	if err != nil {
		return Credentials{}, fmt.Errorf("%s: %w", path, err)
	}
	return parsed, nil
}

// Parse decodes a file of either format. The result shares data's memory.
func Parse(data []byte) (Credentials, error) {
	body, ok := bytes.CutPrefix(data, []byte(magic))
	if !ok || len(body) == 0 {
		return Credentials{}, fmt.Errorf("not a Hadoop token file: expected %q and a format byte", magic)
	}
	parsed := Credentials{Tokens: map[string]Token{}, SecretKeys: map[string][]byte{}}
	switch Format(body[0]) {
	case Writable:
		return parsed, parsed.decodeWritable(body[1:])
	case Protobuf:
		return parsed, parsed.decodeProtobuf(body[1:])
	}
	return Credentials{}, fmt.Errorf("unsupported token file format %d", body[0])
}

// Marshal encodes c as a file, with its entries sorted by alias.
func (c Credentials) Marshal(format Format) []byte {
	header := append([]byte(magic), byte(format))
	if format == Protobuf {
		return c.appendProtobuf(header)
	}
	return c.appendWritable(header)
}
