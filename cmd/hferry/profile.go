package main

import (
	"os"
	"runtime/pprof"

	"github.com/spf13/cobra"
)

// addProfiling adds a hidden --cpu-profile flag to every command, for tuning and for generating default.pgo. The
// returned function stops the profiler.
func addProfiling(root *cobra.Command) (stop func()) {
	root.PersistentFlags().Func("cpu-profile", "write a CPU profile to `FILE`", func(path string) error {
		file, err := os.Create(path)
		if err != nil {
			return err
		}
		return pprof.StartCPUProfile(file)
	})
	root.PersistentFlags().Lookup("cpu-profile").Hidden = true
	return pprof.StopCPUProfile
}
