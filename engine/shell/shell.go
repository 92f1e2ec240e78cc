// Package shell formats commands for a POSIX shell.
package shell

import (
	"regexp"
	"strings"
)

var unquotedWord = regexp.MustCompile(`^[\w@%+:,./=-]+$`)

// Line joins words into a command line, and quotes each word that contains a metacharacter.
func Line(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = word
		if !unquotedWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
