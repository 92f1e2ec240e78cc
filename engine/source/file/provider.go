package file

import "github.com/hferry/hferry/engine/source"

// Provider describes the arguments that have no prefix.
var Provider = &source.Provider{
	New: func(env source.Environment, options source.Options) source.Source {
		return New(env.Files(), env.Stdin, options)
	},
	TakesPath: true,
}
