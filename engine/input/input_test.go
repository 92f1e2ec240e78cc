package input

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/source"
	"github.com/hferry/hferry/stdlib"
)

// A fakeSource plans one Split for each call, whose Name has the arguments and the separator setting.
type fakeSource struct {
	source.Source
	options source.Options
}

func (s fakeSource) Plan(_ context.Context, arguments []string) ([]source.Split, error) {
	return []source.Split{{Input: arguments[0], Name: strings.Join(arguments, "+") + s.options.Separator}}, nil
}

func newFakeRegistry() *Registry {
	newSource := func(_ source.Environment, options source.Options) source.Source {
		return fakeSource{options: options}
	}
	live := &source.LiveTable{
		ParseName: func(argument string) (hbase.TableName, error) {
			return hbase.ParseTableName(argument[strings.LastIndexAny(argument, ":/")+1:])
		},
		IsOnJobCluster: func(_ context.Context, _ source.Environment, argument string) (bool, error) {
			return !strings.Contains(argument, "/"), nil
		},
	}
	readTimestamp := func(context.Context, source.Environment, []string) (int64, error) { return 7, nil }
	return NewRegistry([]*source.Provider{
		{New: newSource},
		{Prefix: "live:", New: newSource, HasCells: true, LiveTable: live},
		{Prefix: "replay:", New: newSource, ReadReplayTimestamp: readTimestamp},
	}, source.Environment{})
}

func TestPlanGroupsArgumentsByNameAndProvider(t *testing.T) {
	options := source.Options{NamedInputs: map[string]stdlib.NamedInput{
		"": {}, "a": {Settings: stdlib.Input{Separator: ";"}}, "b": {},
	}}
	arguments := []string{"a=1", "a=day=2", "a=live:t", "b=live:u", "day=3"}
	splits, err := newFakeRegistry().Open(options).Plan(t.Context(), arguments)
	var actual []string
	for _, split := range splits {
		actual = append(actual, split.InputName+"|"+split.Name)
	}
	if expected := "[a|1+day=2; a|live:t; b|live:u |day=3]"; err != nil || fmt.Sprint(actual) != expected {
		t.Errorf("Plan returned %v, error %v; expected %s", actual, err, expected)
	}
}

func TestNamesAnyTable(t *testing.T) {
	for argument, expected := range map[string]bool{"live:t": true, "live:u": false, "live://zk/t": false, "t": false} {
		actual, err := newFakeRegistry().NamesAnyTable(t.Context(), []string{argument}, []string{"default:t"})
		if err != nil || actual != expected {
			t.Errorf("NamesAnyTable(%q) returned %t, error %v; expected %t", argument, actual, err, expected)
		}
	}
}

func TestResolveTable(t *testing.T) {
	for table, expected := range map[string]string{"t": "live:t", "live:t": "live:t", "replay:t": "live:replay:t"} {
		if actual, _ := newFakeRegistry().ResolveTable(table); actual != expected {
			t.Errorf("ResolveTable(%q) returned %q, expected %q", table, actual, expected)
		}
	}
}

func TestReplayTimestampIsAmbiguousWithOtherInput(t *testing.T) {
	registry := newFakeRegistry()
	if timestamp, err := registry.ReadReplayTimestamp(t.Context(), []string{"replay:a"}); timestamp != 7 {
		t.Errorf("ReadReplayTimestamp returned %d, error %v; expected 7", timestamp, err)
	}
	_, err := registry.ReadReplayTimestamp(t.Context(), []string{"replay:a", "b"})
	if _, ok := errors.AsType[source.AmbiguousTimestampError](err); !ok {
		t.Errorf("ReadReplayTimestamp returned error %v, expected an AmbiguousTimestampError", err)
	}
}
