package main

import (
	"errors"
	"os/exec"
	"strings"
	"testing"
)

func TestRerunCommandOmitsParamValues(t *testing.T) {
	for args, expected := range map[string]string{
		"run j.lua in --param a=secret --direct --param=b=x=secret": "run j.lua in --param a=<VALUE> --direct " +
			"--param b=<VALUE> --timestamp 7",
		"run j.lua --backup b --timestamp=7 --backup=c -- --param": "run j.lua --timestamp 7 -- --param",
		"run j.lua --comment --backup $x":                          "run j.lua --comment --backup '$x' --timestamp 7",
	} {
		actual := formatRerunCommand(newRunCommand().Flags(), strings.Fields(args), 7)
		if actual != "hferry "+expected {
			t.Errorf("formatRerunCommand(%q) returned %q, expected the arguments %q", args, actual, expected)
		}
	}
	// A command that is pasted unedited must not run with the placeholder as its value.
	pasted := exec.Command("sh", "-c",
		"hferry() { echo ran; }; "+formatRerunCommand(newRunCommand().Flags(), []string{"--param=a=b"}, 7))
	pasted.Dir = t.TempDir()
	if output, err := pasted.Output(); !errors.As(err, new(*exec.ExitError)) || len(output) > 0 {
		t.Errorf("sh returned output %q, error %v; expected a syntax error at <VALUE>", output, err)
	}
}
