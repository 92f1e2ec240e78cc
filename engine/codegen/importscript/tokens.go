package importscript

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

type tokenKind int

const (
	endToken tokenKind = iota
	wordToken
	quotedName
	stringToken
	symbolToken
)

// A token is a HiveQL token, unquoted and unescaped.
type token struct {
	kind tokenKind
	text string
	line int
}

var (
	hiveToken = regexp.MustCompile(`^(?s:([\s\p{Zs}]+|\x{FEFF}|--[^\n]*|/\*.*?\*/)|([\pL\pN_]+)|` + "`((?:[^`]|``)*)`" +
		`|'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|([^'"` + "`]))")
	hiveEscape = regexp.MustCompile(`(?s)\\(u[0-9A-Fa-f]{4}|[01][0-7]{2}|.)`)
	// Beeline prints the result of SHOW CREATE TABLE in a table border, under this heading.
	beelineBorder = regexp.MustCompile(`(?m)^\+-[-+]*$|^(\| *)?createtab_stmt|^\||\|$`)
	lineEnding    = regexp.MustCompile(`\r\n?`)
)

func tokenize(name, ddl string) (tokens []token, err error) {
	ddl = lineEnding.ReplaceAllString(ddl, "\n")
	if strings.Contains(ddl, "createtab_stmt") {
		ddl = beelineBorder.ReplaceAllString(ddl, "")
	}
	line := 1
	for ddl != "" {
		match := hiveToken.FindStringSubmatch(ddl)
		if match == nil {
			return nil, fmt.Errorf("%s:%d: unterminated quoted string or identifier", name, line)
		}
		switch lastIndex := len(tokens) - 1; {
		case match[1] != "":
		case match[2] != "":
			tokens = append(tokens, token{wordToken, match[2], line})
		case match[6] != "":
			tokens = append(tokens, token{symbolToken, match[6], line})
		case ddl[0] == '`':
			tokens = append(tokens, token{quotedName, strings.ReplaceAll(match[3], "``", "`"), line})
		case lastIndex >= 0 && tokens[lastIndex].kind == stringToken: // adjacent literals are concatenated
			tokens[lastIndex].text += unescapeString(match[4] + match[5])
		default:
			tokens = append(tokens, token{stringToken, unescapeString(match[4] + match[5]), line})
		}
		line += strings.Count(match[0], "\n")
		ddl = ddl[len(match[0]):]
	}
	return append(tokens, token{endToken, "", line}), nil
}

var letterEscapes = map[string]string{
	`\0`: "\x00",
	`\b`: "\b",
	`\n`: "\n",
	`\r`: "\r",
	`\t`: "\t",
	`\Z`: "\x1A",
	`\%`: `\%`,
	`\_`: `\_`,
}

func unescapeString(text string) string {
	return hiveEscape.ReplaceAllStringFunc(text, func(escape string) string {
		if code, err := strconv.ParseUint(escape[2:], 16, 16); err == nil && len(escape) == 6 {
			return string(rune(code))
		}
		if code, err := strconv.ParseUint(escape[1:], 8, 8); err == nil && len(escape) == 4 {
			return string(rune(code))
		}
		if text, ok := letterEscapes[escape]; ok {
			return text
		}
		return escape[1:]
	})
}
