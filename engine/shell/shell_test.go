package shell

import (
	"os/exec"
	"strings"
	"testing"
)

func TestShellParsesTheOriginalWords(t *testing.T) {
	words := []string{"plain/a=b", "", "a b", "it's", `"$HOME"`, "`echo x`", "*", "a\nb", "~", "a;b", `\`}
	actual, err := exec.CommandContext(t.Context(), "sh", "-c", "printf '%s|' "+Line(words...)).Output()
	if expected := strings.Join(words, "|") + "|"; err != nil || string(actual) != expected {
		t.Errorf("the shell printed %q (error %v), expected %q", actual, err, expected)
	}
}
