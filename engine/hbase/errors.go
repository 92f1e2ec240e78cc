package hbase

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/tsuna/gohbase/pb"

	"github.com/hferry/hferry/lua/diag"
)

// Errors to test for with errors.Is.
var (
	ErrNoTable     = errors.New("no such table")
	ErrDisabled    = errors.New("the table is disabled")
	ErrTableExists = errors.New("the table exists")
	ErrDenied      = errors.New("permission denied")
	// ErrUnsupported indicates that the server does not implement a method, such as PrepareBulkLoad on HBase 1.
	ErrUnsupported = errors.New("method unsupported by this HBase version")
	// ErrInDoubt indicates that a call was sent but has no reply: it may have been applied, or may still be.
	ErrInDoubt = errors.New("the outcome is in doubt")
	// ErrSpaceQuota indicates that a space quota rejected the call, which had no effect.
	ErrSpaceQuota = errors.New("space quota exceeded")
	// ErrFileSizeUnreadable indicates that a server with quotas could not stat a bulk-load file as its own user.
	ErrFileSizeUnreadable = errors.New("the server cannot read the file's size")

	errMalformedReply = errors.New("malformed HBase RPC reply")
	errReplyDiscarded = errors.New("the reply exceeds the memory limit of its call")
)

// A RemoteError is an exception from a server.
type RemoteError struct {
	Server      string
	Class       string // without its package, such as "NotServingRegionException"
	Message     string // the first line of the exception message
	isPermanent bool   // the exception must not be retried
}

func (e *RemoteError) Error() string { return fmt.Sprintf("%s: %s: %s", e.Server, e.Class, e.Message) }

// Is maps exceptions to this package's errors.
func (e *RemoteError) Is(target error) bool {
	switch target {
	case ErrDenied:
		return e.Class == "AccessDeniedException"
	case ErrNoTable:
		return e.Class == "TableNotFoundException"
	case ErrTableExists:
		return e.Class == "TableExistsException"
	case ErrSpaceQuota:
		return e.Class == "SpaceLimitingException" && !e.Is(ErrFileSizeUnreadable)
	case ErrFileSizeUnreadable:
		// For a table that has a space quota, the message begins with the misspelling "Colud".
		return e.Class == "SpaceLimitingException" && strings.Contains(e.Message, "not verify length")
	case ErrUnsupported:
		return strings.Contains(e.Class+e.Message, "UnsupportedOperationException") ||
			strings.Contains(e.Message, "Unknown method")
	}
	return false
}

func newRemoteError(server, class, trace string) *RemoteError {
	const maxMessageLength = 500
	message, _, _ := strings.Cut(trace, "\n")
	for strings.HasPrefix(message, class+": ") {
		message = message[len(class)+2:]
	}
	if len(message) > maxMessageLength {
		message = message[:maxMessageLength] + "..."
	}
	// A message may quote a row key, so control characters are replaced.
	message = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, message)
	e := &RemoteError{Server: server, Class: class[strings.LastIndexAny(class, ".$")+1:], Message: message}
	e.isPermanent = slices.Contains(permanentExceptions, e.Class)
	return e
}

func parseHeaderException(server string, exception *pb.ExceptionResponse) *RemoteError {
	e := newRemoteError(server, exception.GetExceptionClassName(), exception.GetStackTrace())
	e.isPermanent = e.isPermanent || exception.GetDoNotRetry()
	return e
}

// The transient exceptions, caused by region transitions, failovers or load. Some have the doNotRetry flag, which
// applies only to the same server or scanner.
var (
	// A server throws these exceptions before it applies the call.
	rejectedExceptions = []string{
		"NotServingRegionException", "RegionMovedException", "RegionOpeningException", "RegionOfflineException",
		"ServerNotRunningYetException", "PleaseHoldException", "MasterNotRunningException",
		"CallQueueTooBigException", "CallDroppedException", "RpcThrottlingException", "ThrottlingException",
	}
	interruptedExceptions = []string{
		"RegionServerStoppedException", "RegionServerAbortedException", "RegionServerRunningException",
		"MasterStoppedException", "RegionTooBusyException", "WrongRegionException", "TimeoutIOException",
		"InterruptedIOException", "DamagedWALException", "WALClosedException", "MultiActionResultTooLarge",
		"UnknownScannerException", "OutOfOrderScannerNextException", "LeaseException",
	}
	// An exception for one action of a batch has no doNotRetry flag, so these are matched by class name.
	permanentExceptions = []string{
		"DoNotRetryIOException", "AccessDeniedException", "NoSuchColumnFamilyException", "FailedSanityCheckException",
		"ConstraintException", "SpaceLimitingException", "WrongRowIOException", "IllegalArgumentException",
	}
)

// A connectionError indicates that a server was unreachable or did not respond.
type connectionError struct {
	server string
	cause  error
	sent   bool // the server may have received the request
}

func (e *connectionError) Error() string        { return fmt.Sprintf("%s: %v", e.server, e.cause) }
func (e *connectionError) Unwrap() error        { return e.cause }
func (e *connectionError) Is(target error) bool { return target == ErrInDoubt && e.sent }

// A canceledCallError indicates that a call was sent, and canceled before its reply.
type canceledCallError struct{ cause error }

func (e *canceledCallError) Error() string   { return e.cause.Error() }
func (e *canceledCallError) Unwrap() []error { return []error{e.cause, ErrInDoubt} }

// A handshakeError is a permanent failure of authentication or of the negotiation of protection.
type handshakeError struct{ text string }

func (e *handshakeError) Error() string { return e.text }

func newHandshakeError(e *RemoteError) error {
	if strings.Contains(e.Message, "Authentication is required") {
		return diag.Wrap(&handshakeError{e.Server + ": the cluster requires Kerberos"}).
			WithHint("set HBASE_CONF_DIR and HADOOP_CONF_DIR to its settings, then run kinit or give --keytab and " +
				"--principal")
	}
	return &handshakeError{fmt.Sprintf("%s refused the connection: %s: %s", e.Server, e.Class, e.Message)}
}

// A classifiedError is a user-facing message that matches one of this package's sentinel errors.
type classifiedError struct {
	kind error
	text string
}

func (e *classifiedError) Error() string { return e.text }
func (e *classifiedError) Unwrap() error { return e.kind }

func newClassifiedError(kind error, format string, arguments ...any) error {
	return &classifiedError{kind, fmt.Sprintf(format, arguments...)}
}

// classifyError returns cause as an error that matches kind.
func classifyError(kind error, cause *diag.Error) error {
	return &diag.Error{Cause: &classifiedError{kind, cause.Error()}, Hints: cause.Hints}
}

// A regionTransitionError indicates that a region is offline or in transition.
type regionTransitionError struct{ text string }

func (e *regionTransitionError) Error() string { return e.text }

// IsTransient reports whether err is caused by a region transition, a failover or load, so that a retry may succeed.
func IsTransient(err error) bool {
	var (
		connection    *connectionError
		transitionErr *regionTransitionError
		remoteErr     *RemoteError
	)
	if errors.As(err, &remoteErr) {
		return slices.Contains(rejectedExceptions, remoteErr.Class) ||
			slices.Contains(interruptedExceptions, remoteErr.Class)
	}
	return errors.As(err, &connection) || errors.As(err, &transitionErr)
}
