package main

import (
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/hferry/hferry/engine/shell"
)

// formatRerunCommand returns the shell command that repeats args at the given timestamp.
//
// It omits --backup, because that snapshot exists, and a new one would hold a part of the job. It replaces each --param
// value, which may be a secret, with a placeholder that a shell rejects.
func formatRerunCommand(flags *pflag.FlagSet, args []string, timestamp int64) string {
	shellWords := []string{"hferry"}
	for len(args) > 0 && args[0] != "--" {
		name, value, hasValue := strings.Cut(args[0], "=")
		argCount := 1
		flag := flags.Lookup(strings.TrimPrefix(name, "--"))
		if strings.HasPrefix(name, "--") && flag != nil && flag.NoOptDefVal == "" && !hasValue && len(args) > 1 {
			value, argCount = args[1], 2
		}
		switch name {
		case "--backup", "--timestamp":
		case "--param":
			parameter, _, _ := strings.Cut(value, "=")
			shellWords = append(shellWords, shell.Line(name, parameter+"=")+"<VALUE>")
		default:
			shellWords = append(shellWords, shell.Line(args[:argCount]...))
		}
		args = args[argCount:]
	}
	shellWords = append(shellWords, "--timestamp", strconv.FormatInt(timestamp, 10))
	if len(args) > 0 {
		shellWords = append(shellWords, shell.Line(args...))
	}
	return strings.Join(shellWords, " ")
}
