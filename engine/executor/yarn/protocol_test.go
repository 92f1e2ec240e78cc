package yarn

import (
	"math"
	"math/big"
	"reflect"
	"testing"

	"github.com/hferry/hferry/engine/export"
	"github.com/hferry/hferry/engine/mapper"
	"github.com/hferry/hferry/engine/plan"
	"github.com/hferry/hferry/engine/write"
	"github.com/hferry/hferry/lua"
)

func assertRoundTrip[T any](t *testing.T, expected T) {
	t.Helper()
	actual, err := Decode[T](Encode(expected))
	if err != nil || !reflect.DeepEqual(actual, expected) {
		t.Errorf("Decode returned %+v, error %v; expected %+v", actual, err, expected)
	}
}

func TestPlanIsIdenticalInTask(t *testing.T) {
	jobPlan := plan.Plan{
		ScriptSource: "x = '\xff'",
		Params:       map[string]string{"\xfe": "\x00\xff", "": ""},
		Export:       new(export.TSV),
	}
	jobPlan.Source.Quote = new("")
	jobPlan.Source.Header = new(false)
	jobPlan.Source.Prefixes = [][]byte{}
	jobPlan.Source.Start = []byte{}
	jobPlan.Rejects.Max = 0.5
	assertRoundTrip(t, jobPlan)
	assertRoundTrip(t, plan.Plan{})
}

func TestMessagesAreSerializable(t *testing.T) {
	var response mapResponse
	response.Summary.Counters = map[string]float64{"\xff": math.Inf(1)}
	response.Summary.CounterSums = map[string]*mapper.ExactSum{"sum": {Integer: 1, Scaled: big.NewInt(-5)}}
	response.Summary.Shapes = lua.Shapes{math.MaxUint64: {"\xff"}}
	assertRoundTrip(t, response)
	assertRoundTrip(t, mapRequest{FirstSplit: 3})
	assertRoundTrip(t, mergeRequest{Partitions: []mergePartition{{Layout: &write.Layout{SplitKeys: [][]byte{{0xff}}}}}})
	assertRoundTrip(t, mergeResponse{Files: map[int][]write.File{2: {{Family: "f", FirstRow: []byte{0}}}}})
}
