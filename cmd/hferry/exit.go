package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/hferry/hferry/engine/target"
	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/lua/diag"
)

const (
	exitSuccess      = 0
	exitFailure      = 1 // the table is unchanged
	exitUsage        = 2
	exitPartialWrite = 3 // the message contains the command that resumes the job
)

// reportError prints the command's error and returns its exit code.
func reportError(cmd *cobra.Command, err error) int {
	_, hasEffects := errors.AsType[*target.SideEffectError](err)
	message := escapeControls(strings.TrimSpace(diag.Render(err)))
	switch {
	case err == nil, isStdoutBrokenPipe(err):
		return exitSuccess
	case target.IsPartialWrite(err):
		fmt.Fprintln(os.Stderr, message)
		return exitPartialWrite
	case diag.IsUsage(err):
		fmt.Fprintf(os.Stderr, "%s\n  see: %s --help\n", message, cmd.CommandPath())
		return exitUsage
	case errors.Is(err, context.Canceled) && !hasEffects:
		fmt.Fprintln(os.Stderr, "interrupted; nothing was changed")
	default:
		fmt.Fprintln(os.Stderr, message)
	}
	return exitFailure
}

// isStdoutBrokenPipe reports whether err is EPIPE on stdout, as when head closes the pipe.
func isStdoutBrokenPipe(err error) bool {
	pathErr, ok := errors.AsType[*fs.PathError](err)
	return ok && pathErr.Path == os.Stdout.Name() && errors.Is(pathErr, syscall.EPIPE)
}

// escapeControls escapes terminal control characters and invalid UTF-8, because message may quote user data.
func escapeControls(message string) string {
	var escaped strings.Builder
	for len(message) > 0 {
		r, size := utf8.DecodeRuneInString(message)
		if r == utf8.RuneError && size == 1 || lua.IsTerminalControl(r) && r != '\n' && r != '\t' {
			for _, b := range []byte(message[:size]) {
				fmt.Fprintf(&escaped, `\x%02X`, b)
			}
		} else {
			escaped.WriteString(message[:size])
		}
		message = message[size:]
	}
	return escaped.String()
}
