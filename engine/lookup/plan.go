package lookup

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/stdlib"
)

// SetClock sets the time, in milliseconds, at which TTLs are evaluated. It evicts the lookups that were loaded from
// cells, and reports whether there were any: a script that holds one must then be restarted.
// It must not be called during a load.
func (c *Cache) SetClock(now int64) (evicted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.clock = now
	maps.DeleteFunc(c.indexes, func(key indexKey, load func() (*index, error)) bool {
		if !c.inputs.HasCells(key.path) {
			return false
		}
		loaded, _ := load() // failed loads have also added to size
		c.size.Add(-loaded.size)
		evicted = true
		return true
	})
	c.loadedSplits = slices.DeleteFunc(
		c.loadedSplits,
		func(split source.Split) bool { return c.inputs.HasCells(split.Input) },
	)
	return evicted
}

// UseRemotePlans makes the Cache get the Splits of files from another process's EncodePlan, by calling fetch with its
// argument. All processes then read the same version of each file, or fail.
func (c *Cache) UseRemotePlans(fetch func(planKey string) ([]byte, error)) { c.fetchPlan = fetch }

// EncodePlan returns the Splits for a planKey that a remote Cache has requested.
func (c *Cache) EncodePlan(planKey string) ([]byte, error) {
	encodedSettings, path, _ := strings.Cut(planKey, planKeySeparator)
	var settings stdlib.Input
	if err := json.Unmarshal([]byte(encodedSettings), &settings); err != nil {
		return nil, fmt.Errorf("invalid lookup plan key %q: %w", planKey, err)
	}
	splits, err := c.planInput(path, settings)
	if err != nil {
		return nil, err
	}
	return json.Marshal(splits)
}

// ListPlanKeys returns the planKey of each file input that has been planned.
func (c *Cache) ListPlanKeys() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(maps.Keys(c.plans))
}

// planKeySeparator is between the JSON of the settings and the path in a plan key. Compact JSON never contains it.
const planKeySeparator = "\n"

// planInput returns the Splits of path. Files are planned once for each value of settings.
func (c *Cache) planInput(path string, settings stdlib.Input) ([]source.Split, error) {
	plan := func() ([]source.Split, error) {
		return c.openSource(source.Options{Input: settings}).Plan(c.ctx, []string{path})
	}
	if c.inputs.HasCells(path) {
		return plan()
	}
	encodedSettings, err := json.Marshal(settings)
	if err != nil {
		return nil, err
	}
	planKey := string(encodedSettings) + planKeySeparator + path
	return loadOnce(c, c.plans, planKey, func() (splits []source.Split, err error) {
		if c.fetchPlan == nil {
			return plan()
		}
		encoded, err := c.fetchPlan(planKey)
		if err == nil {
			err = json.Unmarshal(encoded, &splits)
		}
		return splits, err
	})
}
