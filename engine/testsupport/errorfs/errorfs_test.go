package errorfs

import (
	"errors"
	"testing"

	"github.com/hferry/hferry/engine/testsupport/memfs"
)

func TestSecondOperationFails(t *testing.T) {
	for mode, expected := range map[Mode]string{Once: "ac", LostReply: "abc", Crash: "a"} {
		inner := memfs.New()
		fsys := New(inner, 2, mode)
		for _, name := range []string{"a", "b", "c"} {
			expectsError := name == "b" || name == "c" && mode == Crash
			if err := fsys.Mkdir(name, 0o700); errors.Is(err, ErrInjected) != expectsError {
				t.Errorf("mode %d: Mkdir(%s) returned %v; error expected: %t", mode, name, err, expectsError)
			}
		}
		infos, _ := inner.List("/")
		actual := ""
		for _, info := range infos {
			actual += info.Name()
		}
		if actual != expected || !fsys.Failed() {
			t.Errorf("mode %d created %q, expected %q", mode, actual, expected)
		}
	}
}
