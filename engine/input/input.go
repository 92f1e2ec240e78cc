// Package input routes each INPUT argument to the source.Provider that is registered for its prefix.
package input

import (
	"strings"

	"github.com/hferry/hferry/engine/source"
)

// A Registry binds the source.Providers to the resources of a process. It is safe for concurrent use.
type Registry struct {
	source.Environment
	providers []*source.Provider
}

// NewRegistry returns a Registry of providers, one of which must have the empty prefix.
func NewRegistry(providers []*source.Provider, env source.Environment) *Registry {
	return &Registry{Environment: env, providers: providers}
}

// FindProvider returns the provider that has the longest prefix of argument.
func (r *Registry) FindProvider(argument string) *source.Provider {
	var match *source.Provider
	for _, provider := range r.providers {
		if strings.HasPrefix(argument, provider.Prefix) && (match == nil || len(provider.Prefix) > len(match.Prefix)) {
			match = provider
		}
	}
	return match
}

// HasCells reports whether the rows of argument are those of a table.
func (r *Registry) HasCells(argument string) bool { return r.FindProvider(argument).HasCells }
