package yarn

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"github.com/hferry/hferry/lua/diag"
)

// maxMessageBytes limits the message of a task's error.
const maxMessageBytes = 4000

func truncateMessage(message string) string {
	return strings.TrimSpace(message[:min(len(message), maxMessageBytes)])
}

// saveErrorRecord writes err to the container's directory, for ReportExit and task.sh.
func saveErrorRecord(err error) {
	if os.Getenv(attemptVariable) == "" {
		return
	}
	record := diag.NewRecord(err)
	record.Message = truncateMessage(record.Message)
	_ = os.WriteFile(errorRecordName, Encode(record), 0o600) // without the file, the driver receives stderr
}

// ReportExit sends the driver the reason why Serve's process exited with the nonzero status.
func ReportExit(ctx context.Context, stdin io.Reader, status int) error {
	return withTask(ctx, stdin, func(t *Task) error {
		stderr, err := os.ReadFile(stderrName)
		if err != nil {
			return err
		}
		encodedRecord, _ := os.ReadFile(errorRecordName) // absent after a crash
		kind, record := classifyExit(status, encodedRecord, string(stderr))
		return t.dir.writeFile(bytes.NewReader(Encode(record)), statusDir, t.getName()+"."+kind+"."+t.Attempt)
	})
}

// classifyExit returns the status kind and the error of an attempt, given its shell exit status and its output files.
func classifyExit(status int, encodedRecord []byte, stderr string) (kind string, record diag.Record) {
	const signalStatusBase = 128
	if record, err := Decode[diag.Record](encodedRecord); err == nil {
		return statusFailed, record
	}
	if status > signalStatusBase {
		return statusCrashed, diag.Record{
			Message: fmt.Sprintf("its process got the signal %q", syscall.Signal(status-signalStatusBase)),
			Hints:   []string{"if that recurs, the node may be out of memory: raise --memory, or lower --workers"},
		}
	}
	return statusCrashed, diag.Record{Message: truncateMessage(stderr)}
}

// parseStartupError parses the line that task.sh writes if ReportExit fails: the node name, the encoded diag.Record if
// there is one, and the lines of stderr, separated by vertical tabs.
func parseStartupError(line string) error {
	line, _, _ = strings.Cut(line, "\t") // Hadoop appends a tab and an empty value
	node, rest, _ := strings.Cut(line, "\v")
	encodedRecord, stderr, _ := strings.Cut(rest, "\v")
	_, record := classifyExit(1, []byte(encodedRecord), strings.ReplaceAll(stderr, "\v", "\n"))
	if len(record.Hints) == 0 {
		record.Hints = []string{
			"check that the nodes can reach HDFS, or give --task-binary a static hferry (CGO_ENABLED=0) for their " +
				"architecture",
		}
	}
	return fmt.Errorf("a task can't start on the node %s: %w", node, record.ToError())
}
