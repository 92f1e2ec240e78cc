package hdfs

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/hferry/hferry/engine/hadoopconf"
	"github.com/hferry/hferry/engine/internal/hadooppb"
	"github.com/hferry/hferry/engine/kerberos"
	"github.com/hferry/hferry/lua/diag"
)

// A protection is a SASL quality of protection. Its value is the index of its bit in a server's offer (RFC 4752).
type protection int

const (
	authentication protection = iota
	integrity
	privacy
)

var protectionNames = []string{"authentication", "integrity", "privacy"}

const (
	rpcProtectionKey      = "hadoop.rpc.protection"
	transferProtectionKey = "dfs.data.transfer.protection"
)

// getMinProtection returns the weakest level that the setting key lists.
func getMinProtection(site hadoopconf.Config, key string) (protection, error) {
	var levels []protection
	for _, name := range site.GetList(key) {
		index := slices.Index(protectionNames, strings.ToLower(name))
		if index < 0 {
			return 0, diag.Errorf("%s has the invalid value %q", key, name).
				WithHint("use authentication, integrity or privacy")
		}
		levels = append(levels, protection(index))
	}
	if len(levels) == 0 {
		return authentication, nil
	}
	return slices.Min(levels), nil
}

// A protectionError reports a server that offers less protection than the site files require. It is not retried.
type protectionError struct {
	server, offered, setting string
}

func (e *protectionError) Error() string {
	return fmt.Sprintf("%s offers %s, but the site files require %s",
		e.server, e.offered, e.setting)
}

// ListHints implements diag.Hinter.
func (*protectionError) ListHints() []string {
	return []string{"use the cluster's own site files, and check that this is the intended cluster"}
}

// isProtectionFailure also recognizes the library's error for a DataNode's protection level.
func isProtectionFailure(err error) bool {
	_, ok := errors.AsType[*protectionError](err)
	return ok || strings.Contains(err.Error(), "negotiating data protection")
}

// saslCallID is the call id of every SASL packet.
const saslCallID int32 = -33

// A saslLayer follows hdfs/v2's Kerberos handshake on one connection. The library accepts any level that the NameNode
// offers and sends its requests in plaintext at every level, so this layer checks the offer and wraps the requests.
// A nil *saslLayer passes all packets through.
type saslLayer struct {
	server     string
	required   protection
	sessionKey types.EncryptionKey

	negotiated     protection
	established    bool
	sequenceNumber uint64
}

func (l *saslLayer) isWrapping() bool {
	return l != nil && l.established && l.negotiated > authentication
}

// checkResponse inspects a packet of the handshake. The library then verifies the signature of the same bytes.
func (l *saslLayer) checkResponse(packet []byte) error {
	if l == nil || l.established {
		return nil
	}
	messages := splitPacket(packet)
	if len(messages) == 0 {
		return errMalformedPacket
	}
	header := decodeMessage[hadooppb.RpcResponseHeaderProto](messages[0])
	if header.GetStatus() != hadooppb.RpcResponseHeaderProto_SUCCESS {
		return nil // the library reports the exception
	}
	if len(messages) != 2 {
		return errMalformedPacket
	}
	body := decodeMessage[hadooppb.RpcSaslProto](messages[1])
	switch body.GetState() {
	case hadooppb.RpcSaslProto_CHALLENGE:
		var offer gssapi.WrapToken
		if err := offer.Unmarshal(body.GetToken(), true); err != nil || len(offer.Payload) == 0 {
			return fmt.Errorf("%w: invalid SASL security layer offer", errMalformedPacket)
		}
		// The library echoes the offer, and the NameNode then selects its strongest level.
		l.negotiated = protection(bits.Len8(offer.Payload[0]&0b111|1) - 1)
		l.sequenceNumber = 1 // the echo has the number 0
	case hadooppb.RpcSaslProto_SUCCESS:
		l.established = true
	default:
		return nil
	}
	if l.negotiated < l.required {
		setting := rpcProtectionKey + "=" + protectionNames[l.required]
		return &protectionError{"the NameNode " + l.server, protectionNames[l.negotiated], setting}
	}
	return nil
}

// wrapRequest signs or encrypts packet, as the negotiated level requires.
func (l *saslLayer) wrapRequest(packet []byte) ([]byte, error) {
	if !l.isWrapping() {
		return packet, nil
	}
	token, err := kerberos.WrapMessage(l.sessionKey, kerberos.WrapOptions{
		SequenceNumber: l.sequenceNumber, Sealed: l.negotiated == privacy,
	}, packet)
	l.sequenceNumber++
	header := &hadooppb.RpcRequestHeaderProto{
		RpcKind: hadooppb.RpcKindProto_RPC_PROTOCOL_BUFFER.Enum(),
		RpcOp:   hadooppb.RpcRequestHeaderProto_RPC_FINAL_PACKET.Enum(),
		CallId:  new(saslCallID), ClientId: []byte{},
	}
	body := &hadooppb.RpcSaslProto{State: hadooppb.RpcSaslProto_WRAP.Enum(), Token: token}
	return joinPacket(encodeMessage(header), encodeMessage(body)), err
}

// unwrapResponse returns the response within packet. The library verifies it.
func (l *saslLayer) unwrapResponse(packet []byte) ([]byte, error) {
	if !l.isWrapping() {
		return packet, nil
	}
	messages := splitPacket(packet)
	if len(messages) < 2 {
		return nil, nil
	}
	var token gssapi.WrapToken
	if err := token.Unmarshal(decodeMessage[hadooppb.RpcSaslProto](messages[1]).GetToken(), true); err != nil {
		return nil, err
	}
	if l.negotiated == integrity {
		return token.Payload, nil
	}
	if len(token.Payload) < kerberos.MinSealedSize {
		return nil, errMalformedPacket
	}
	return crypto.DecryptMessage(token.Payload, l.sessionKey, keyusage.GSSAPI_ACCEPTOR_SEAL)
}
