package outputs

import (
	"slices"

	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/lua/diag"
)

// CheckConflicts returns a usage error if one of outputPaths would replace another, or one of inputPaths.
func CheckConflicts(fsys vfs.FS, outputPaths, inputPaths []string) error {
	for i, output := range outputPaths {
		if output == "" || output == Stdout || vfs.IsStream(output) {
			continue
		}
		_, err := fsys.Stat(output)
		if slices.Contains(outputPaths[:i], output) {
			return diag.Usagef("two outputs are named %s", output).WithHint("give each its own file")
		}
		isOutput := func(input string) bool { return vfs.IsSameFile(fsys, input, output) }
		if err == nil && slices.ContainsFunc(inputPaths, isOutput) {
			return diag.Usagef("%s is both read and written by the job", output).
				WithHint("give the output another name")
		}
	}
	return nil
}
