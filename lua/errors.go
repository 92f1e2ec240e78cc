package lua

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	glua "github.com/yuin/gopher-lua"

	"github.com/hferry/hferry/lua/diag"
)

// Severity determines whether an Error is catchable, rejects the row or aborts the job.
type Severity uint8

// The Severity values. pcall catches only Catchable.
const (
	Catchable Severity = iota // a standard Lua error
	Rejected                  // the script rejected the current row
	Fatal                     // aborts the job
)

// An Error is a syntax error or an uncaught runtime error. Its message is formatted lazily.
type Error struct {
	Severity Severity
	Text     string // without location or hint; may contain unescaped input

	value       Value // the error value returned by pcall
	hint        string
	computeHint func() string // computes an expensive hint lazily; overrides hint
	hints       []string      // from the Go error passed to Throw
	cause       error
	position    position
	traceback   []position
}

type position struct {
	function *function
	line     int
}

// Anonymous is the name of a generated chunk that the user cannot see. Errors do not show positions in it.
const Anonymous = "(generated)"

// isVisible reports whether p is set, and is not in an Anonymous chunk.
func (p position) isVisible() bool { return p.function != nil && p.function.chunk.name != Anonymous }

func (p position) String() string { return p.function.chunk.name + ":" + strconv.Itoa(p.line) }

// Unwrap returns the error that Fatalf wrapped, if any.
func (e *Error) Unwrap() error { return e.cause }

// Summary returns the script location and the cause on one line.
func (e *Error) Summary() string {
	text := EscapeUnprintable(e.Text)
	if e.Severity == Rejected {
		text = "rejected: " + text
	}
	// An error that is rethrown after pcall already has its location prefix.
	if !e.position.isVisible() || strings.HasPrefix(text, e.position.function.chunk.name+":") {
		return text
	}
	return e.position.String() + ": " + text
}

// Error returns the Summary, the source line and a traceback.
func (e *Error) Error() string {
	var b strings.Builder
	b.WriteString(e.Summary())
	b.WriteString(e.position.formatSourceLine())
	if len(e.traceback) > 1 && e.traceback[len(e.traceback)-1].isVisible() {
		b.WriteString("\n  traceback:")
		for i, scriptFrameIndex := 0, e.findFirstScriptFrame(); i < len(e.traceback); {
			p := e.traceback[i]
			start := i
			for i < len(e.traceback) && e.traceback[i] == p {
				i++
			}
			fmt.Fprintf(&b, "\n    %s: in %s", p, p.function.describe())
			if i-start > 1 {
				b.WriteString(" (repeatedly)")
			}
			if start == scriptFrameIndex && start > 0 && p != e.position {
				b.WriteString(p.formatSourceLine())
			}
		}
	}
	return b.String()
}

// ListHints implements diag.Hinter.
func (e *Error) ListHints() []string {
	if e.computeHint != nil {
		return []string{e.computeHint()}
	}
	return append(slices.Clip(e.hints), e.hint)
}

// formatSourceLine returns the source line at p with a leading newline, or "" if there is none.
func (p position) formatSourceLine() string {
	if !p.isVisible() || p.function.chunk.getSourceLine(p.line) == "" {
		return ""
	}
	return fmt.Sprintf("\n%5d | %s", p.line, p.function.chunk.getSourceLine(p.line))
}

// findFirstScriptFrame returns the index of the innermost traceback frame outside a library.
func (e *Error) findFirstScriptFrame() int {
	return slices.IndexFunc(
		e.traceback,
		func(p position) bool { return p.function.chunk == e.traceback[len(e.traceback)-1].function.chunk },
	)
}

// hintPrefix starts the hint in a message that a script passes to error or reject.
const hintPrefix = "\n  fix: "

// Errorf is Throw for a formatted message.
func (vm *VM) Errorf(format string, args ...any) { vm.Throw(fmt.Errorf(format, args...)) }

// Throw raises cause, with its hints, as a Lua error at the line that called the running builtin.
func (vm *VM) Throw(cause error) {
	err := vm.newError(cause.Error(), "", 1)
	err.hints = diag.ListHints(cause)
	panic(err)
}

func (vm *VM) raiseError(text, hint string) { panic(vm.newError(text, hint, 1)) }

func (vm *VM) newError(text, hint string, level int) *Error {
	vm.sliceSteps -= stepsPerError
	err := &Error{Text: text, hint: hint}
	if f, _ := vm.getFrame(level); f.location != nil {
		err.position = f.location.position()
	}
	if err.position.isVisible() {
		text = err.position.String() + ": " + text
	}
	err.value = glua.LString(text)
	return err
}

const stepsPerError = 200

// Raise implements Lua's error(v, level).
func (vm *VM) Raise(v Value, level int) {
	text, isText := vm.FormatForMessage(v)
	if isText && level > 0 {
		vm.chargeMemory(len(text))
		panic(vm.newError(text, "", level).extractHint())
	}
	if !isText && vm.protectLevel == 1 && vm.getMetamethod(v, "__tostring") != nil {
		text, isText = ToText(vm.ToString(v))
	}
	if !isText {
		text = fmt.Sprintf("(error object is a %s value)", TypeName(v))
	}
	vm.Step(stepsPerError)
	panic((&Error{Text: text, value: v}).extractHint())
}

// extractHint moves the text after hintPrefix from e.Text to e.hint, and returns e.
func (e *Error) extractHint() *Error {
	if text, hint, ok := strings.Cut(e.Text, hintPrefix); ok {
		e.Text = text
		e.hint = EscapeUnprintable(hint)
	}
	return e
}

// Reject raises an error that fails only the current row. pcall cannot catch it.
func (vm *VM) Reject(reason string) { panic((&Error{Severity: Rejected, Text: reason}).extractHint()) }

// Fatalf is Abort for a formatted message.
func (vm *VM) Fatalf(format string, args ...any) {
	cause := fmt.Errorf(format, args...)
	if format == "%w" {
		cause = errors.Unwrap(cause)
	}
	vm.Abort(cause)
}

// Abort raises cause as an error that aborts the job. pcall cannot catch it.
func (vm *VM) Abort(cause error) {
	if err, ok := cause.(*Error); ok { //nolint:errorlint // a wrapper's message must be kept
		panic(err)
	}
	panic(newFatalError(cause, position{}))
}

func newFatalError(cause error, p position) *Error {
	return &Error{Severity: Fatal, Text: cause.Error(), cause: cause, position: p}
}

// convertPanic converts a recovered value to an Error. It must run before the Lua stack is unwound.
func (vm *VM) convertPanic(recovered any) *Error {
	switch raised := recovered.(type) {
	case *Error:
		return raised
	case *glua.ApiError: // only comparison and overflow errors bypass the event handlers
		_, text, _ := strings.Cut(raised.Object.String(), " ")
		if strings.HasPrefix(text, "attempt to compare") {
			return vm.newCompareError(text)
		}
		if strings.Contains(text, "overflow") {
			return vm.newError(stackOverflow, stackOverflowHint, 1)
		}
	}
	const hint = "report this bug, and attach the script"
	return &Error{Severity: Fatal, Text: fmt.Sprint("internal error: ", recovered), hint: hint}
}

// A frame is a level of the Lua stack. It is zero for pcall and for a tail call.
type frame struct {
	function *glua.LFunction
	location *location
}

const maxVisitedFrames = 60

// forEachFrame calls visit for the innermost frames of state, skipping Go functions.
func (vm *VM) forEachFrame(state *glua.LState, visit func(frame) bool) bool {
	hookLocation := vm.hookLocation
	followsTailCall := false
	for level := range maxVisitedFrames {
		debug, ok := state.GetStack(level)
		if !ok {
			break
		}
		value, _ := state.GetInfo("flS", debug, NilValue)
		// gopher-lua reports the outermost frame once more for each frame that a tail call has replaced.
		isOutermost := debug.What == "main"
		isReplaced := false
		if isOutermost && followsTailCall {
			_, isReplaced = state.GetStack(level + 1)
		}
		followsTailCall = isReplaced || debug.What == "tail"
		var f frame
		if fn := value.(*glua.LFunction); !fn.IsG && !isReplaced {
			f = frame{fn, getDebugInfo(fn).locations[debug.CurrentLine]}
			if hookLocation != nil && state == vm.state {
				f.location = hookLocation
				hookLocation = nil
			}
		} else if fn != vm.trampoline && !isReplaced {
			continue
		}
		if !visit(f) {
			return false
		}
		if isOutermost && !isReplaced && f.function != nil {
			break
		}
	}
	return true
}

func (vm *VM) getFrame(level int) (matchedFrame frame, ok bool) {
	for i := vm.protectLevel - 1; i >= 0 && !ok; i-- {
		ok = !vm.forEachFrame(vm.states[i], func(f frame) bool {
			level--
			if level == 0 {
				matchedFrame = f
			}
			return level != 0
		})
	}
	return matchedFrame, ok
}

// getLocation returns the currently executing location, or nil.
func (vm *VM) getLocation() *location {
	f, _ := vm.getFrame(1)
	return f.location
}

// appendTraceback adds the running state's frames to an error's traceback.
func (vm *VM) appendTraceback(err *Error) {
	const maxTracebackFrames = 20
	vm.forEachFrame(vm.state, func(f frame) bool {
		if f.location != nil && len(err.traceback) < maxTracebackFrames {
			err.traceback = append(err.traceback, f.location.position())
		}
		return len(err.traceback) < maxTracebackFrames
	})
	if err.position.function == nil && len(err.traceback) > 0 {
		err.position = err.traceback[0]
		if err.Severity != Fatal { // a library error without a location is attributed to the caller
			err.position = err.traceback[err.findFirstScriptFrame()]
		}
	}
}
