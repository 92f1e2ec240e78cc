package digestmd5

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/md5"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
)

const (
	macSize            = 10
	sequenceNumberSize = 4
)

// ErrIntegrity is the error of Unwrap for a message that was modified, replayed or reordered.
var ErrIntegrity = errors.New("a reply failed its DIGEST-MD5 integrity check")

// A Layer signs messages, and under Privacy also encrypts them. A wrapped message is
//
//	encrypt(data | first 10 bytes of HMAC-MD5(sequence number | data)) | message type | u32 sequence number
//
// Wrap and Unwrap may run concurrently with each other, but not with themselves.
type Layer struct {
	outbound, inbound direction
	messageType       []byte
}

// A direction is the state of the messages that one peer sends.
type direction struct {
	mac            hash.Hash
	cipher         cipher.Stream // nil for Integrity
	sequenceNumber uint32
}

func newDirection(macKey []byte, stream cipher.Stream) direction {
	return direction{mac: hmac.New(md5.New, macKey), cipher: stream}
}

// NewAESLayer returns the Layer of HBase's CryptoAES, which replaces the negotiated one. It uses AES in CTR mode, the
// same key for the MAC, and no message type.
func NewAESLayer(outboundKey, outboundIV, inboundKey, inboundIV []byte) (*Layer, error) {
	outboundBlock, outboundErr := aes.NewCipher(outboundKey)
	inboundBlock, inboundErr := aes.NewCipher(inboundKey)
	if outboundErr != nil || inboundErr != nil || len(outboundIV) != aes.BlockSize || len(inboundIV) != aes.BlockSize {
		return nil, fmt.Errorf("invalid AES key size or IV size: keys of %d and %d bytes, IVs of %d and %d bytes",
			len(outboundKey), len(inboundKey), len(outboundIV), len(inboundIV))
	}
	return &Layer{
		outbound: newDirection(outboundKey, cipher.NewCTR(outboundBlock, outboundIV)),
		inbound:  newDirection(inboundKey, cipher.NewCTR(inboundBlock, inboundIV)),
	}, nil
}

// signNext returns the MAC of data and the encoded sequence number, which it then increments.
func (d *direction) signNext(data []byte) (mac, sequenceNumber []byte) {
	sequenceNumber = binary.BigEndian.AppendUint32(nil, d.sequenceNumber)
	d.sequenceNumber++
	d.mac.Reset()
	d.mac.Write(sequenceNumber)
	d.mac.Write(data)
	return d.mac.Sum(nil)[:macSize], sequenceNumber
}

func (d *direction) applyCipher(data []byte) {
	if d.cipher != nil {
		d.cipher.XORKeyStream(data, data)
	}
}

// Wrap returns the next outbound message.
func (l *Layer) Wrap(data []byte) []byte {
	mac, sequenceNumber := l.outbound.signNext(data)
	message := bytes.Join([][]byte{data, mac, l.messageType, sequenceNumber}, nil)
	l.outbound.applyCipher(message[:len(data)+macSize])
	return message
}

// Unwrap decrypts the next inbound message in place, verifies it, and returns its data.
func (l *Layer) Unwrap(message []byte) ([]byte, error) {
	dataSize := len(message) - macSize - len(l.messageType) - sequenceNumberSize
	if dataSize < 0 {
		return nil, ErrIntegrity
	}
	l.inbound.applyCipher(message[:dataSize+macSize])
	mac, sequenceNumber := l.inbound.signNext(message[:dataSize])
	if !hmac.Equal(message[dataSize:], bytes.Join([][]byte{mac, l.messageType, sequenceNumber}, nil)) {
		return nil, ErrIntegrity
	}
	return message[:dataSize], nil
}
