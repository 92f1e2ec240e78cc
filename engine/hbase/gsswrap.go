package hbase

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/crypto/etype"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/hferry/hferry/engine/kerberos"
	"github.com/hferry/hferry/lua/diag"
)

// A wrap token (RFC 4121) is a header and a body. gokrb5's WrapToken lacks sealing, rotation and sequence numbers.
//
//	header: 05 04 | flags | FF | u16 EC | u16 RRC | u64 sequence number
//	signed: data | checksum(data | header), where EC is the checksum's length, and is 0 under the checksum
//	sealed: encrypt(data | EC bytes of filler | header)
const (
	wrapHeaderSize = 16

	fromAcceptor   = 1
	sealed         = 2
	acceptorSubkey = 4

	minSealedSize = kerberos.MinSealedSize
)

var errIntegrityCheck = errors.New("a reply failed its Kerberos integrity check")

// A gssWrapper is the messageWrapper of a Kerberos connection.
type gssWrapper struct {
	server                        string
	protection                    byte // 0 until the SASL exchange completes
	cipher                        etype.EType
	key                           []byte
	flags                         byte
	sendSequence, receiveSequence uint64
}

func newGSSWrapper(key types.EncryptionKey, reply messages.EncAPRepPart, sendSequence uint64) (*gssWrapper, error) {
	wrapper := &gssWrapper{sendSequence: sendSequence, receiveSequence: uint64(uint32(reply.SequenceNumber))}
	if len(reply.Subkey.KeyValue) > 0 {
		key = reply.Subkey
		wrapper.flags = acceptorSubkey
	}
	if key.KeyType < etypeID.AES128_CTS_HMAC_SHA1_96 || key.KeyType > etypeID.AES256_CTS_HMAC_SHA384_192 {
		return nil, diag.Errorf("the session key has encryption type %d, and only AES is supported", key.KeyType).
			WithHint("allow AES for the service's principal and in krb5.conf")
	}
	var err error
	wrapper.key = key.KeyValue
	wrapper.cipher, err = crypto.GetEtype(key.KeyType)
	return wrapper, err
}

func (w *gssWrapper) wrap(data []byte) ([]byte, error) {
	options := kerberos.WrapOptions{
		SequenceNumber: w.sendSequence, Sealed: w.protection == privacy, AcceptorSubkey: w.flags&acceptorSubkey != 0,
	}
	w.sendSequence++
	return kerberos.WrapMessage(types.EncryptionKey{KeyType: w.cipher.GetETypeID(), KeyValue: w.key}, options, data)
}

func (w *gssWrapper) unwrap(token []byte) ([]byte, error) {
	if len(token) <= wrapHeaderSize || token[0] != 5 || token[1] != 4 || token[2]&fromAcceptor == 0 ||
		binary.BigEndian.Uint64(token[8:]) != w.receiveSequence {
		return nil, errIntegrityCheck
	}
	w.receiveSequence++
	header, body := token[:wrapHeaderSize], token[wrapHeaderSize:]
	extraCount := int(binary.BigEndian.Uint16(header[4:]))
	if rotation := int(binary.BigEndian.Uint16(header[6:])) % len(body); rotation > 0 {
		body = slices.Concat(body[rotation:], body[:rotation])
	}
	clear(header[6:8])

	if header[2]&sealed != 0 {
		if len(body) < minSealedSize {
			return nil, errIntegrityCheck
		}
		plaintext, err := w.cipher.DecryptMessage(w.key, body, keyusage.GSSAPI_ACCEPTOR_SEAL)
		if err != nil || len(plaintext) < extraCount+wrapHeaderSize || !bytes.HasSuffix(plaintext, header) {
			return nil, errIntegrityCheck
		}
		return plaintext[:len(plaintext)-extraCount-wrapHeaderSize], nil
	}
	if w.protection == privacy {
		return nil, &handshakeError{w.server + " negotiated privacy, but sent an unencrypted reply"}
	}
	if extraCount > len(body) {
		return nil, errIntegrityCheck
	}
	clear(header[4:6])
	data, checksum := body[:len(body)-extraCount], body[len(body)-extraCount:]
	if !w.cipher.VerifyChecksum(w.key, slices.Concat(data, header), checksum, keyusage.GSSAPI_ACCEPTOR_SEAL) {
		return nil, errIntegrityCheck
	}
	return data, nil
}
