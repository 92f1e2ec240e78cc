package main

import (
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"
)

// A progressDisplay is the progress.Observer of a command. It draws a bar only if stderr is a terminal.
type progressDisplay struct {
	mu   sync.Mutex
	out  io.Writer
	bars *mpb.Progress
	bar  atomic.Pointer[mpb.Bar]
}

func newProgressDisplay() *progressDisplay {
	d := &progressDisplay{out: os.Stderr}
	if term.IsTerminal(int(os.Stderr.Fd())) {
		d.bars = mpb.New(mpb.WithOutput(os.Stderr), mpb.WithWidth(50))
	}
	return d
}

// Stage replaces the progress bar. An empty name only removes it, which releases the terminal.
func (d *progressDisplay) Stage(name string, total int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if bar := d.bar.Swap(nil); bar != nil {
		bar.Abort(true)
		d.bars.Wait()
		d.out = os.Stderr
		d.bars = mpb.New(mpb.WithOutput(os.Stderr), mpb.WithWidth(50))
	}
	if d.bars == nil || name == "" {
		return
	}
	label := mpb.PrependDecorators(decor.Name(name, decor.WC{W: 8, C: decor.DindentRight}))
	if total > 0 {
		// The total is an estimate, so the bar must not complete automatically.
		bar := d.bars.AddBar(
			0,
			label,
			mpb.AppendDecorators(decor.Percentage(decor.WC{W: 5}), decor.Name("  ETA: "),
				decor.AverageETA(decor.ET_STYLE_GO)),
		)
		bar.SetTotal(total, false)
		d.bar.Store(bar)
	} else {
		d.bar.Store(
			d.bars.AddSpinner(0, label, mpb.BarWidth(1),
				mpb.AppendDecorators(decor.NewElapsed(decor.ET_STYLE_GO, time.Now()))),
		)
	}
	d.out = d.bars
}

func (d *progressDisplay) Advance(units int64) {
	if bar := d.bar.Load(); bar != nil {
		bar.IncrInt64(units)
	}
}

func (d *progressDisplay) Log(line string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	fmt.Fprintln(d.out, escapeControls(line))
}

func (d *progressDisplay) close() { d.Stage("", 0) }
