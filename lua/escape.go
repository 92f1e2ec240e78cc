package lua

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// EscapeUnprintable formats s for one terminal line: it escapes unprintable characters and truncates long text.
func EscapeUnprintable(s string) string { return escapeAndTruncate(s, 2000) }

// Quote formats s for an error message: quoted, escaped and truncated.
func Quote(s string) string { return `"` + escapeAndTruncate(s, 80) + `"` }

// IsTerminalControl reports whether r is a control character or a bidirectional text control.
func IsTerminalControl(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.Is(unicode.Bidi_Control, r)
}

func escapeAndTruncate(s string, limit int) string {
	var b strings.Builder
	b.Grow(min(len(s), limit))
	for i := 0; i < len(s); {
		if i >= limit {
			return b.String() + "..."
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		if unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			b.WriteString(s[i : i+size])
		} else {
			for _, c := range []byte(s[i : i+size]) {
				fmt.Fprintf(&b, `\x%02X`, c)
			}
		}
		i += size
	}
	return b.String()
}
