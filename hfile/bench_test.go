package hfile

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"testing"
)

var benchQualifiers = bytes.Fields([]byte("behavior category date item province user"))

// generateBenchmarkRows returns rowCount packed rows: an 8-byte key and six short length-prefixed values each.
func generateBenchmarkRows(rowCount int) (packedRows []byte) {
	random := rand.New(rand.NewPCG(1, 2))
	generateID := func() string { return strconv.Itoa(1e8 + random.IntN(1e8)) }
	for i := range rowCount {
		packedRows = strconv.AppendInt(packedRows, int64(1e7+9*i+random.IntN(9)), 10)
		for _, value := range []string{
			strconv.Itoa(random.IntN(4)), strconv.Itoa(random.IntN(13000)),
			fmt.Sprintf("2014-12-%02d", random.IntN(31)),
			generateID(), []string{"Guangdong", "Beijing", "Shanghai", "Sichuan"}[random.IntN(4)], generateID(),
		} {
			packedRows = append(append(packedRows, byte(len(value))), value...)
		}
	}
	return packedRows
}

func writeRows(b *testing.B, out io.Writer, options WriterOptions, packedRows []byte) {
	w, err := NewWriter(out, options)
	c := newPut("", "", 1_700_000_000_000)
	for err == nil && len(packedRows) > 0 {
		c.Row = packedRows[:8]
		packedRows = packedRows[8:]
		for _, c.Qualifier = range benchQualifiers {
			c.Value = packedRows[1 : 1+packedRows[0]]
			packedRows = packedRows[1+packedRows[0]:]
			err = w.Append(&c)
		}
	}
	requireNoError(b, err)
	requireNoError(b, w.Close())
}

func runOptionBenchmarks(b *testing.B, run func(b *testing.B, options WriterOptions, packedRows, file []byte)) {
	const rowCount = 50_000
	packedRows := generateBenchmarkRows(rowCount)
	for _, options := range []WriterOptions{
		{}, {Codec: Snappy}, {Codec: LZ4}, {Codec: Zstd}, {Codec: GZ},
		{Encoding: Prefix}, {Encoding: Diff}, {Encoding: FastDiff},
	} {
		options.Bloom = BloomRow
		b.Run(options.Codec.String()+"-"+options.Encoding.String(), func(b *testing.B) {
			var file bytes.Buffer
			writeRows(b, &file, options, packedRows)
			run(b, options, packedRows, file.Bytes())
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rowCount), "ns/row")
			b.ReportMetric(float64(file.Len())/rowCount, "bytes/row")
		})
	}
}

func BenchmarkWrite(b *testing.B) {
	runOptionBenchmarks(b, func(b *testing.B, options WriterOptions, packedRows, _ []byte) {
		for b.Loop() {
			writeRows(b, io.Discard, options, packedRows)
		}
	})
}

func BenchmarkSmallFile(b *testing.B) {
	b.ReportAllocs()
	packedRows := generateBenchmarkRows(10)
	for b.Loop() {
		writeRows(b, io.Discard, WriterOptions{Codec: Snappy, Bloom: BloomRow}, packedRows)
	}
}

func BenchmarkScan(b *testing.B) {
	runOptionBenchmarks(b, func(b *testing.B, _ WriterOptions, _, file []byte) {
		r, err := openBytes(file)
		requireNoError(b, err)
		s := r.NewScanner()
		for b.Loop() {
			for s.Seek(nil); s.Next(); {
			}
			requireNoError(b, s.Err())
		}
	})
}
