package protobuf

import (
	"os"
	"strings"
	"testing"

	"github.com/hferry/hferry/lua"
	"github.com/hferry/hferry/stdlib/cellcodec"
)

func newBudget() *cellcodec.Budget { return cellcodec.NewEncodeBudget(func(int) {}) }

func loadOrderSchema(t *testing.T) *Schema {
	t.Helper()
	encoded, err := os.ReadFile("../../testdata/shop.desc")
	if err != nil {
		t.Fatal(err)
	}
	set, err := ParseDescriptorSet(string(encoded))
	if err != nil {
		t.Fatal(err)
	}
	schema, err := set.FindMessage("shop.Order")
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

func TestMessageRoundTrips(t *testing.T) {
	const expected = "\x08\x96\x01"
	schema := loadOrderSchema(t)
	value, err := schema.Decode(expected, cellcodec.DecodeOptions{}, newBudget())
	if text, _ := lua.AppendJSON(nil, value); err != nil || !strings.HasPrefix(string(text), `{"id":150,`) {
		t.Fatalf("Decode(%q) returned %s, error %v; expected id 150", expected, text, err)
	}
	if actual, err := schema.Encode(nil, value, newBudget()); err != nil || string(actual) != expected {
		t.Errorf("Encode of an order with id 150 returned %q, error %v; expected %q", actual, err, expected)
	}
}

func TestDecodeRejectsInvalidWireData(t *testing.T) {
	schema := loadOrderSchema(t)
	for data, expected := range map[string]string{
		"\x08\x96":                 "invalid wire format",
		"\x0a\x00":                 "wire type 2 is invalid",
		"\xf8\x07\x01":             "has no field number 127",
		"\x18\x80\x80\x80\x80\x10": "does not fit in sint32",
	} {
		_, err := schema.Decode(data, cellcodec.DecodeOptions{}, newBudget())
		if err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("Decode(%q) returned error %v; expected %q", data, err, expected)
		}
	}
}
