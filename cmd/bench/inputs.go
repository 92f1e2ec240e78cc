package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"time"
)

// ensureInput returns the path of a file or directory, and calls generate if it does not exist.
func (b *runner) ensureInput(name string, generate func(path string)) string {
	if _, err := os.Stat(b.getPath(name)); err != nil && b.err == nil {
		temporaryPath := b.clearPath("unfinished-" + name)
		generate(temporaryPath)
		if b.err == nil {
			b.recordError(os.Rename(temporaryPath, b.getPath(name)))
		}
	}
	return b.getPath(name)
}

func (b *runner) writeFile(path string, writeContents func(io.Writer)) {
	file, err := os.Create(path)
	b.recordError(err)
	if err == nil {
		out := bufio.NewWriterSize(file, 1<<20)
		writeContents(out)
		b.recordError(errors.Join(out.Flush(), file.Close()))
	}
}

func (b *runner) ensureTextInput(name string, writeContents func(io.Writer)) string {
	return b.ensureInput(name, func(path string) { b.writeFile(path, writeContents) })
}

// computeKey returns the ith of n distinct, evenly spaced keys of eight digits, or nine if n requires it.
func computeKey(i, n int) int {
	firstKey := 10_000_000
	if n > 9*firstKey {
		firstKey *= 10
	}
	return firstKey + i*(9*firstKey/n)
}

// newPermutation returns a pseudorandom permutation of [0, n). It uses constant memory, because this process's resident
// size counts towards its children's peak.
func newPermutation(n int) func(int) int {
	mask := uint64(1)
	for mask < uint64(n) {
		mask = mask<<1 | 1
	}
	return func(i int) int {
		for x := uint64(i); ; {
			for range 4 { // each step is a permutation of the numbers up to mask
				x = (x*0x9E3779B97F4A7C15 + 0x5851F42D) & mask
				x ^= x >> 7
			}
			if x < uint64(n) {
				return int(x)
			}
		}
	}
}

var cities = []string{"Tianjin", "Xinjiang", "Beijing", "Shanghai", "Guangdong", "Sichuan", "Hainan", "Macau",
	"Zhejiang"}

func writePlainRows(w io.Writer, from, to, n int, order func(int) int) {
	rng := rand.New(rand.NewPCG(1, uint64(from)))
	for i := from; i < to; i++ {
		fmt.Fprintf(w, "%d %d %d %d %d 2014-12-%02d %s\n", computeKey(order(i), n), 1e8+rng.IntN(1e8),
			1e7+rng.IntN(39e7),
			1+rng.IntN(4), 1+rng.IntN(13999), 1+rng.IntN(28), cities[rng.IntN(len(cities))])
	}
}

// ensurePlainInput returns the input of plain.lua: lines of about 55 bytes, with a shuffled key and six values.
func (b *runner) ensurePlainInput(n int) string {
	return b.ensureTextInput(fmt.Sprintf("plain-%d.txt", n),
		func(w io.Writer) { writePlainRows(w, 0, n, n, newPermutation(n)) })
}

// ensureConvertedInput returns the plain input in the format that extension selects.
func (b *runner) ensureConvertedInput(n int, extension string) string {
	return b.ensureInput(fmt.Sprintf("plain-%d.%s", n, extension), func(path string) {
		b.runCommand(
			b.newHferryCommand("run", getJobPath("convert"), b.ensurePlainInput(n), "--export", path),
			io.Discard,
		)
	})
}

// ensureOrdersInput returns the input of orders.lua: a CSV file with quotes, dates and fields to clean.
func (b *runner) ensureOrdersInput(n int) string {
	states := []string{"paid", "paid", "paid", "shipped", "shipped", "refunded", "test"}
	notes := []string{"", "", "gift", `"leave at door, ring twice"`, `"said ""urgent"""`, "repeat customer"}
	return b.ensureTextInput(fmt.Sprintf("orders-%d.csv", n), func(w io.Writer) {
		rng, order := rand.New(rand.NewPCG(1, 0)), newPermutation(n)
		fmt.Fprintln(w, "order_id,customer,placed_at,email,amount,status,tags,note")
		for i := range n {
			tags := make([]string, rng.IntN(4))
			for tagIndex := range tags {
				tags[tagIndex] = fmt.Sprint("t", rng.IntN(40))
			}
			fmt.Fprintf(w, "%d,%d,%s, User%d@Example%d.com ,%d.%02d,%s,%s,%s\n", computeKey(order(i), n),
				1+rng.IntN(5e6), time.Unix(16e8+rng.Int64N(1e8), 0).UTC().Format(time.DateTime), 1+rng.IntN(1e6),
				1+rng.IntN(49), 1+rng.IntN(1999), rng.IntN(100), states[rng.IntN(len(states))], strings.Join(tags, "|"),
				notes[rng.IntN(len(notes))])
		}
	})
}

// ensureKeysInput returns a file of plain rows whose keys are a random third of the source table's.
func (b *runner) ensureKeysInput() string {
	rowCount := b.scaleRowCount(tableRowCount)
	return b.ensureTextInput(fmt.Sprintf("keys-%d.txt", rowCount), func(w io.Writer) {
		writePlainRows(w, 0, rowCount/3, rowCount, newPermutation(rowCount))
	})
}
