package hbase

import (
	"bytes"
	"testing"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

// A token that was created without the session key must never be accepted.
func FuzzWrapTokens(f *testing.F) {
	header := "\xff\x00\x0c\x00\x03\x00\x00\x00\x00\x00\x00\x00\x00"
	f.Add([]byte("\x05\x04\x01"+header+"data and a checksum"), false)
	f.Add(append([]byte("\x05\x04\x03"+header), make([]byte, 64)...), true)
	key := types.EncryptionKey{KeyType: etypeID.AES128_CTS_HMAC_SHA1_96, KeyValue: bytes.Repeat([]byte{7}, 16)}
	f.Fuzz(func(t *testing.T, token []byte, usesPrivacy bool) {
		wrapper, err := newGSSWrapper(key, messages.EncAPRepPart{}, 1)
		if err != nil {
			t.Fatal(err)
		}
		wrapper.protection = integrity
		if usesPrivacy {
			wrapper.protection = privacy
		}
		if _, err := verifyAPReply(token, key, types.Authenticator{}); err == nil {
			t.Errorf("verifyAPReply accepted invalid token %q", token)
		}
		if data, err := wrapper.unwrap(token); err == nil {
			t.Errorf("unwrap returned %q for an invalid token, expected an error", data)
		}
	})
}

func FuzzNames(f *testing.F) {
	for _, seed := range []string{"shop:a-b.c", "default:t", "zk1:2181,[::1]:5,zk3/a/b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if name, err := ParseTableName(text); err == nil {
			if reparsed, err := ParseTableName(name.String()); err != nil || reparsed != name {
				t.Errorf("%q round-tripped to %q, error %v; expected an equal value", name, reparsed, err)
			}
		}
		if servers, err := findEnsemble(Config{ZooKeeper: text}); err == nil {
			reparsed, err := findEnsemble(Config{ZooKeeper: servers.String()})
			if err != nil || len(reparsed.servers) != len(servers.servers) {
				t.Errorf("%q round-tripped to %q, error %v; expected an equal value", servers, reparsed, err)
			}
		}
	})
}
