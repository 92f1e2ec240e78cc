package credentials

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/hferry/hferry/engine/internal/hadooppb"
)

func (c Credentials) appendProtobuf(data []byte) []byte {
	var message hadooppb.CredentialsProto
	for _, alias := range slices.Sorted(maps.Keys(c.Tokens)) {
		token := c.Tokens[alias]
		tokenProto := &hadooppb.TokenProto{
			// Hadoop requires both fields, so neither may be nil.
			Identifier: append([]byte{}, token.Identifier...), Password: append([]byte{}, token.Password...),
			Kind: &token.Kind, Service: &token.Service,
		}
		message.Tokens = append(message.Tokens, &hadooppb.CredentialsKVProto{Alias: &alias, Token: tokenProto})
	}
	for _, alias := range slices.Sorted(maps.Keys(c.SecretKeys)) {
		entry := &hadooppb.CredentialsKVProto{Alias: &alias, Secret: c.SecretKeys[alias]}
		message.Secrets = append(message.Secrets, entry)
	}
	encoded, _ := proto.Marshal(&message) // cannot fail: no field is required
	return protowire.AppendBytes(data, encoded)
}

func (c Credentials) decodeProtobuf(data []byte) error {
	var message hadooppb.CredentialsProto
	encoded, size := protowire.ConsumeBytes(data)
	if size < 0 || proto.Unmarshal(encoded, &message) != nil {
		return errMalformed
	}
	for _, entry := range message.Tokens {
		token := entry.GetToken()
		c.Tokens[entry.GetAlias()] = Token{
			Identifier: token.GetIdentifier(), Password: token.GetPassword(),
			Kind: token.GetKind(), Service: token.GetService(),
		}
	}
	for _, entry := range message.Secrets {
		c.SecretKeys[entry.GetAlias()] = entry.GetSecret()
	}
	return nil
}
