package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
)

// releaseVersion is set by .ci/release.
var releaseVersion string

// formatVersion returns the build's version. Go derives the module version from the checkout's tag or revision.
func formatVersion() string {
	module := "(unknown)"
	if info, ok := debug.ReadBuildInfo(); ok {
		module = info.Main.Version
	}
	return fmt.Sprintf("%s (%s, %s/%s)", cmp.Or(releaseVersion, module), runtime.Version(), runtime.GOOS,
		runtime.GOARCH)
}
