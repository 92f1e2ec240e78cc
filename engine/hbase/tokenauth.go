package hbase

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/hferry/hferry/engine/hbase/digestmd5"
	"github.com/hferry/hferry/engine/hbase/hbasepb"
	"github.com/hferry/hferry/lua/diag"
)

const aesEnabledKey = "hbase.rpc.crypto.encryption.aes.enabled"

var errTokenRejected = errors.New("authentication token rejected")

var qopsByLevel = map[byte]digestmd5.QOP{
	authentication: digestmd5.Authentication, integrity: digestmd5.Integrity, privacy: digestmd5.Privacy,
}

// authenticateWithToken runs SASL's DIGEST-MD5 exchange with config.token, and returns the connection's layer.
func authenticateWithToken(config *Config, server string, writer io.Writer, reader io.Reader) (*securityLayer, error) {
	token := config.token
	exchange := saslExchange{
		server: server,
		writer: writer,
		reader: reader,
		newRejection: func(exception *RemoteError) error {
			cause := &handshakeError{fmt.Sprintf("%s: %s: %s", server, exception.Class, exception.Message)}
			return diag.Errorf("%w (%v) by %w", errTokenRejected, token, cause).
				WithHint("get a new token for this cluster, or log in with Kerberos")
		},
	}
	message, err := exchange.exchangeToken(append([]byte(tokenPreamble), prefixLength(nil)...))
	if err != nil {
		return nil, err
	}
	challenge, err := digestmd5.ParseChallenge(message)
	if err != nil {
		return nil, &connectionError{server: server, cause: err}
	}
	var offeredLevels byte
	for level, qop := range qopsByLevel {
		if slices.Contains(challenge.QOPs, qop) {
			offeredLevels |= level
		}
	}
	level, err := chooseProtection(config.Site, server, offeredLevels)
	if err != nil {
		return nil, err
	}
	response, digest := challenge.Respond(digestmd5.Options{
		Username: base64.StdEncoding.EncodeToString(token.Identifier),
		Password: base64.StdEncoding.EncodeToString(token.Password),
		URI:      "null/default", // HBase creates its SASL server with no protocol name
		QOP:      qopsByLevel[level],
	})
	if message, err = exchange.exchangeToken(prefixLength(response)); err != nil {
		return nil, err
	}
	layer, err := digest.Verify(message)
	if err != nil {
		return nil, &handshakeError{fmt.Sprintf("mutual authentication of %s failed: %v", server, err)}
	}
	return &securityLayer{server: server, protection: level, wrapper: digestWrapper{layer}}, nil
}

// A digestWrapper is the messageWrapper of a token connection.
type digestWrapper struct{ layer *digestmd5.Layer }

func (w digestWrapper) wrap(data []byte) ([]byte, error)    { return w.layer.Wrap(data), nil }
func (w digestWrapper) unwrap(token []byte) ([]byte, error) { return w.layer.Unwrap(token) }

// needsAES reports whether the site requires AES instead of the RC4 that the connection has negotiated.
func (c *conn) needsAES(config *Config) bool {
	return config.token != nil && c.layer.protection == privacy && config.Site.Is(aesEnabledKey, "true")
}

// negotiateAES sends encodedHeader with a request for AES, and switches to the keys in the server's response.
func (c *conn) negotiateAES(encodedHeader []byte, reader io.Reader) error {
	extension := &hbasepb.ConnectionHeaderExtension{RpcCryptoCipherTransformation: new("AES/CTR/NoPadding")}
	encodedHeader, err := proto.MarshalOptions{}.MarshalAppend(encodedHeader, extension)
	if err != nil {
		return err
	}
	if err := c.writeFrame(prefixLength(encodedHeader), nil, connectTimeout); err != nil {
		return err
	}
	encoded, err := readLengthPrefixed(&unwrappingReader{wrapper: c.layer.wrapper, reader: reader}, maxSASLToken)
	if err != nil {
		return err
	}
	var response hbasepb.ConnectionHeaderResponse
	if err := proto.Unmarshal(encoded, &response); err != nil {
		return errMalformedReply
	}
	keys := response.GetCryptoCipherMeta()
	layer, err := digestmd5.NewAESLayer(keys.GetOutKey(), keys.GetOutIv(), keys.GetInKey(), keys.GetInIv())
	c.layer.wrapper = digestWrapper{layer}
	return err
}
