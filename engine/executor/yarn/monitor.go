package yarn

import (
	"bytes"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/hferry/hferry/engine/internal/retry"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/lua/diag"
)

const (
	// idleNoticeDelay is the time without a running task after which the driver logs a notice.
	idleNoticeDelay = time.Minute
	// maxWarnings is the maximum number of failed attempts that one phase logs.
	maxWarnings = 10
)

// A phaseMonitor tracks the tasks of one phase.
type phaseMonitor struct {
	*Job
	handleResult  func(taskIndex int, result []byte) error
	pending       map[string]int   // task indexes, by task name
	reportedUnits map[string]int64 // the progress reported to the Observer, by task name

	seenFailures   map[string]bool         // the status file names of failed attempts
	lastErrors     map[string]*diag.Record // by task name
	lastFailedTask string
	// hasActiveTask is set when a task of this phase starts, and hasMergeTask when a merge task starts.
	hasActiveTask, hasMergeTask bool
}

// AwaitPhase calls handleResult once for each task of phase, in completion order.
func (j *Job) AwaitPhase(
	ctx context.Context,
	phase Phase,
	handleResult func(taskIndex int, result []byte) error,
) error {
	m := &phaseMonitor{
		Job:           j,
		handleResult:  handleResult,
		pending:       map[string]int{},
		reportedUnits: map[string]int64{},
		seenFailures:  map[string]bool{},
		lastErrors:    map[string]*diag.Record{},
	}
	taskCount := len(j.submission.MapRequests)
	if phase == Merge {
		taskCount = j.submission.MergeTaskCount
	}
	for i := range taskCount {
		m.pending[phase.formatTaskName(i)] = i
	}
	for noticeTime := time.Now().Add(idleNoticeDelay); ; {
		// Both are read before the poll, so that the poll sees every file that was written before these events.
		exited := isClosed(j.client.exited)
		hasMapPhaseEnded := phase == Map && m.hasMergeTask
		j.logSubmission()
		if err := m.pollStatus(); err != nil {
			return err
		}
		switch {
		case len(m.pending) == 0:
			j.isComplete = phase == Merge || j.submission.MergeTaskCount == 0
			return nil
		case exited:
			return m.buildJobError()
		case hasMapPhaseEnded && !j.isMergeRequestSent: // a map task could not start; see task.sh
			if err := j.SendMergeRequest(nil); err != nil {
				return err
			}
		case !m.hasActiveTask && time.Now().After(noticeTime):
			_, _, line := j.client.getState()
			j.submission.Observer.Log(fmt.Sprintf("waiting for YARN to start a %s task; its queue may be full. mapred "+
				"last printed: %s", phase, line))
			noticeTime = time.Now().Add(5 * idleNoticeDelay)
		}
		if err := retry.Sleep(ctx, getPollInterval(j.countTasks())); err != nil {
			return err
		}
	}
}

func (j *Job) logSubmission() {
	if !j.isSubmissionLogged && isClosed(j.client.running) {
		id, url, _ := j.client.getState()
		j.submission.Observer.Log(fmt.Sprintf("yarn    %s, with %d map and %d merge tasks: %s",
			id, len(j.submission.MapRequests), j.submission.MergeTaskCount, url))
		j.isSubmissionLogged = true
	}
}

// pollStatus handles the new files in statusDir.
func (m *phaseMonitor) pollStatus() error {
	entries, err := m.dir.fs.List(m.dir.joinPath(statusDir))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		fields := strings.Split(entry.Name(), ".")
		subject, kind := fields[0], fields[1]
		m.hasMergeTask = m.hasMergeTask || strings.HasPrefix(subject, string(Merge))
		_, isPending := m.pending[subject]
		if kind == statusRequest {
			isPending = !m.answeredRequests[subject]
		}
		if !isPending || m.seenFailures[entry.Name()] {
			continue
		}
		m.hasActiveTask = true
		if kind == statusProgress {
			units, _ := strconv.ParseInt(fields[3], 10, 64) // formatted by getProgressPath
			m.updateProgress(subject, units)
			continue
		}
		data, err := vfs.ReadFile(m.dir.fs, m.dir.joinPath(statusDir, entry.Name()))
		if err != nil {
			return err
		}
		switch kind {
		case statusRequest:
			err = m.handleRequest(data)
		case statusFailed, statusCrashed:
			m.seenFailures[entry.Name()] = true
			err = m.handleFailure(subject, kind, data)
		case statusDone:
			err = m.handleCompletion(subject, data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *phaseMonitor) handleRequest(data []byte) error {
	request, err := Decode[Request](data)
	if err == nil {
		_, err = m.answerRequest(request)
	}
	return err
}

// updateProgress reports the progress of the task's most advanced attempt.
func (m *phaseMonitor) updateProgress(task string, units int64) {
	if units > m.reportedUnits[task] {
		m.submission.Observer.Advance(units - m.reportedUnits[task])
		m.reportedUnits[task] = units
	}
}

// handleFailure returns an error if task returned the same error twice in a row. A single error may be transient.
func (m *phaseMonitor) handleFailure(task, kind string, data []byte) error {
	record, err := Decode[diag.Record](data)
	if err != nil {
		return err
	}
	previousError := m.lastErrors[task]
	if kind == statusFailed && previousError != nil && previousError.Message == record.Message {
		return m.buildTaskError(task)
	}
	m.lastErrors[task] = &record
	m.lastFailedTask = task
	if len(m.seenFailures) <= maxWarnings {
		line, _, _ := strings.Cut(record.Message, "\n")
		m.submission.Observer.Log(fmt.Sprintf("warning: an attempt at task %s failed: %s", task, line))
	}
	return nil
}

func (m *phaseMonitor) buildTaskError(task string) error {
	id, _, _ := m.client.getState()
	return fmt.Errorf("%w\n  in task %s of the YARN job %s", m.lastErrors[task].ToError(), task, id)
}

func (m *phaseMonitor) handleCompletion(task string, data []byte) error {
	result, err := Decode[taskResult](data)
	if err != nil {
		return err
	}
	m.updateProgress(task, result.Units)
	taskIndex := m.pending[task]
	delete(m.pending, task)
	return m.handleResult(taskIndex, result.Result)
}

// buildJobError returns the most specific cause of a job that ended while tasks were pending.
func (m *phaseMonitor) buildJobError() error {
	_, isPending := m.pending[m.lastFailedTask]
	if isPending && m.client.hasFailedTask() {
		return m.buildTaskError(m.lastFailedTask)
	}
	outputs, _ := m.dir.fs.List(m.dir.joinPath(outputDir)) // a failed job has no output directory
	for _, output := range outputs {
		data, _ := vfs.ReadFile(m.dir.fs, m.dir.joinPath(outputDir, output.Name())) // empty if unreadable
		if record, found := strings.CutPrefix(string(data), "!"); found {
			return parseStartupError(record)
		}
	}
	return m.client.buildExitError()
}

// SendMergeRequest sends request to all merge tasks. An empty request makes them exit immediately.
func (j *Job) SendMergeRequest(request []byte) error {
	j.isMergeRequestSent = true
	return j.dir.writeFile(bytes.NewReader(request), mergeRequestName)
}

// Close waits for a complete job to exit, or kills an incomplete one, and then removes the work directory.
func (j *Job) Close() {
	if !j.isComplete || !j.client.awaitExit(nil) {
		if !isClosed(j.client.exited) {
			j.submission.Observer.Stage("stop", 0)
		}
		if err := j.client.killJob(); err != nil {
			j.submission.Observer.Log("warning: " + diag.Render(err))
		}
	}
	j.tokens.close()
	j.workspace.Discard()
}
