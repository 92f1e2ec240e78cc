// Package scripts holds the Lua scripts that are embedded in the binary.
//
// jobs/NAME.lua is run by `hferry run @NAME`, and lib/NAME.lua is loaded by `require "NAME"`. Each starts with the
// comment that `hferry doc` prints, and has a NAME_test.lua beside it.
package scripts

import "embed"

// FS holds jobs/, lib/ and examples/.
//
//go:embed jobs lib examples
var FS embed.FS
