package memfs

import (
	"testing"

	"github.com/hferry/hferry/engine/testsupport/vfstest"
)

func TestConformance(t *testing.T) { vfstest.TestConformance(t, New(), "hdfs://namenode/") }
