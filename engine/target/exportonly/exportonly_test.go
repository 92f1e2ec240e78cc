package exportonly_test

import (
	"strings"
	"testing"

	"github.com/hferry/hferry/engine/target"
	"github.com/hferry/hferry/engine/testsupport/jobtest"
	"github.com/hferry/hferry/lua/diag"
)

func TestPutFailsBeforeAnyRowIsExported(t *testing.T) {
	job, stdout := jobtest.New(t, `function map(row) emit(row.id) put(row.id, "f:v", row.v) end`, "id,v\na,1\n")
	_, err := job.Run(t.Context(), target.Options{Export: "-"})
	if !strings.Contains(diag.Render(err), "add --table") || stdout.Len() > 0 {
		t.Errorf("Run returned %v and printed %q; expected the hint \"add --table\" and no output", err, stdout)
	}
}
