package lookup

import (
	"context"

	"github.com/hferry/hferry/engine/source"
)

// A readKey is the part of a source.Split that a job's fingerprint uses.
type readKey struct{ input, name, version string }

// AddReads records splits that were read for the job, here or in a YARN task.
func (c *Cache) AddReads(splits []source.Split) {
	for _, split := range splits {
		c.reads.Store(readKey{split.Input, split.Name, split.Version}, true)
	}
}

func (c *Cache) addTableRead(argument string) {
	c.reads.LoadOrStore(readKey{argument, argument, source.LiveVersion}, true)
}

// ListReads returns the files and tables that lookups and get have read, unordered and without Detail.
func (c *Cache) ListReads() (splits []source.Split) {
	for key := range c.reads.Range {
		read := key.(readKey)
		splits = append(splits, source.Split{Input: read.input, Name: read.name, Version: read.version})
	}
	return splits
}

// PlanCurrentSplits returns the current splits of a lookup's argument, and neither loads nor records them.
func (c *Cache) PlanCurrentSplits(ctx context.Context, argument string) ([]source.Split, error) {
	var options source.Options
	if c.inputs.FindProvider(argument).IsFiles() {
		options.Format = "lines" // no file is opened
	}
	return c.inputs.Open(options).Plan(ctx, []string{argument})
}

// recordSplits adds splits to the results of ListLoadedSplits and ListReads.
func (c *Cache) recordSplits(splits []source.Split) {
	c.AddReads(splits)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.loadedSplits = append(c.loadedSplits, splits...)
}
