package hfile

import (
	"bytes"
	"testing"

	"pgregory.net/rapid"
)

func TestEscapes(t *testing.T) {
	text := []byte("a ~\\\t\x7F\xFFé\u202E")
	if actual, expected := Escape(text), `a ~\x5C\x09\x7F\xFF\xC3\xA9\xE2\x80\xAE`; actual != expected {
		t.Errorf("Escape(%q) = %s, expected %s", text, actual, expected)
	}
	const expectedUTF8 = `a ~\x5C\x09\x7F\xFFé\xE2\x80\xAE`
	if actual := string(AppendEscapedUTF8(nil, text)); actual != expectedUTF8 {
		t.Errorf("AppendEscapedUTF8(%q) = %s, expected %s", text, actual, expectedUTF8)
	}
	for _, invalid := range []string{`\`, `\x`, `\x1`, `\xG0`, `\n`, `\0ab`, `\\`, `\x+1`} {
		if _, err := Unescape(invalid); err == nil {
			t.Errorf("Unescape(%q) succeeded, expected an error", invalid)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		b := append(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"), rapid.String().Draw(t, "text")...)
		for _, escaped := range []string{Escape(b), string(AppendEscapedUTF8(nil, b))} {
			if decoded, err := Unescape(escaped); err != nil || !bytes.Equal(decoded, b) {
				t.Fatalf("Unescape(%q) returned %q, error %v; expected %q", escaped, decoded, err, b)
			}
		}
	})
}
