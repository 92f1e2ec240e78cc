package digestmd5

import (
	"bytes"
	"errors"
	"slices"
	"testing"
)

// The values are from the IMAP example in section 4 of RFC 2831.
func TestExchangeMatchesRFC2831(t *testing.T) {
	challenge, err := ParseChallenge(
		[]byte(`realm="elwood.innosoft.com",nonce="OA6MG9tEQGm2hh",qop="auth",algorithm=md5-sess,charset=utf-8`))
	if err != nil {
		t.Fatal(err)
	}
	response, exchange := challenge.Respond(Options{
		Username: "chris", Password: "secret", URI: "imap/elwood.innosoft.com", QOP: Authentication,
		clientNonce: "OA6MHXh6VqTrRk",
	})
	if actual := parseDirectives(response)["response"]; actual != "d388dad90d4bbd760a152321f2143af7" {
		t.Errorf("Respond returned response=%s, expected the digest in RFC 2831", actual)
	}
	if _, err := exchange.Verify([]byte("rspauth=ea40f60335c427b5527b84dbabcdfffd")); err != nil {
		t.Error(err)
	}
	for _, reply := range []string{"", "rspauth=ea40f60335c427b5527b84dbabcdfffe"} {
		if _, err := exchange.Verify([]byte(reply)); err == nil {
			t.Errorf("Verify accepted invalid reply %q", reply)
		}
	}
}

func TestPrivacyRequiresRC4(t *testing.T) {
	for ciphers, expected := range map[string][]QOP{"3des,rc4": {Integrity, Privacy}, "des,rc4-40": {Integrity}} {
		message := `nonce="n",algorithm=md5-sess,qop="auth-int,auth-conf",cipher="` + ciphers + `"`
		if challenge, err := ParseChallenge([]byte(message)); err != nil || !slices.Equal(challenge.QOPs, expected) {
			t.Errorf("cipher=%s: QOPs are %q, error %v; expected %q", ciphers, challenge.QOPs, err, expected)
		}
	}
}

func TestUnwrapRejectsModifiedAndReplayedMessages(t *testing.T) {
	data := []byte("confidential")
	for _, qop := range []QOP{Integrity, Privacy} {
		newLoopback := func() *Layer {
			exchange := Exchange{qop: qop, sessionKey: []byte("key")}
			return &Layer{exchange.newDirection("test"), exchange.newDirection("test"), []byte{0, 1}}
		}
		layer := newLoopback()
		message := layer.Wrap(data)
		if bytes.Contains(message, data) != (qop == Integrity) {
			t.Errorf("%s: Wrap returned %q, expected plaintext only under auth-int", qop, message)
		}
		if actual, err := layer.Unwrap(bytes.Clone(message)); err != nil || !bytes.Equal(actual, data) {
			t.Errorf("%s: Unwrap returned %q, error %v; expected %q", qop, actual, err, data)
		}
		if _, err := layer.Unwrap(bytes.Clone(message)); !errors.Is(err, ErrIntegrity) {
			t.Errorf("%s: Unwrap of a replayed message returned %v, expected ErrIntegrity", qop, err)
		}
		for index := range message {
			modified := bytes.Clone(message)
			modified[index] ^= 1
			for _, invalid := range [][]byte{modified, bytes.Clone(message[:index])} {
				if _, err := newLoopback().Unwrap(invalid); !errors.Is(err, ErrIntegrity) {
					t.Errorf(
						"%s: Unwrap with corruption at index %d returned %v, expected ErrIntegrity",
						qop,
						index,
						err,
					)
				}
			}
		}
	}
}
