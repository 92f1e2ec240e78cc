// Package progress defines how a running job reports its progress and log lines to the command that prints them.
package progress

// An Observer receives a job's progress events. It is safe for concurrent use.
type Observer interface {
	// Stage ends the current stage, and starts the stage name with total units. total is 0 if it is unknown.
	Stage(name string, total int64)
	// Advance adds units to the completed units of the current stage.
	Advance(units int64)
	// Log receives a log line of the script or a warning of the job.
	Log(line string)
}

// Silent is an Observer that discards all events.
type Silent struct{}

// Stage implements Observer.
func (Silent) Stage(string, int64) {}

// Advance implements Observer.
func (Silent) Advance(int64) {}

// Log implements Observer.
func (Silent) Log(string) {}
