package kerberos

import (
	"encoding/binary"
	"slices"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/types"
)

// MinSealedSize is the size of a confounder and the longest checksum. gokrb5 panics on shorter ciphertext.
const MinSealedSize = 16 + 24

// WrapOptions holds the header fields of a wrap token.
type WrapOptions struct {
	SequenceNumber uint64
	Sealed         bool // encrypt the data, instead of only signing it
	AcceptorSubkey bool // the key is the server's subkey
}

// WrapMessage returns data as a client's wrap token (RFC 4121). gokrb5's WrapToken lacks sealing and sequence numbers.
func WrapMessage(key types.EncryptionKey, options WrapOptions, data []byte) ([]byte, error) {
	cipher, err := crypto.GetEtype(key.KeyType)
	if err != nil {
		return nil, err
	}
	header := binary.BigEndian.AppendUint64([]byte{5, 4, 0, 0xFF, 0, 0, 0, 0}, options.SequenceNumber)
	if options.AcceptorSubkey {
		header[2] |= 4
	}
	if options.Sealed {
		header[2] |= 2
		_, body, err := cipher.EncryptMessage(key.KeyValue, slices.Concat(data, header), keyusage.GSSAPI_INITIATOR_SEAL)
		return append(header, body...), err
	}
	checksum, err := cipher.GetChecksumHash(key.KeyValue, slices.Concat(data, header), keyusage.GSSAPI_INITIATOR_SEAL)
	binary.BigEndian.PutUint16(header[4:], uint16(len(checksum)))
	return slices.Concat(header, data, checksum), err
}
