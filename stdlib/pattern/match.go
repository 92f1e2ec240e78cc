package pattern

import "strings"

const (
	bytesPerStep   = 4 // number of scanned bytes that cost as much as matching one item
	stepsPerCharge = 4096
)

// A Matcher holds the captures of its last match. Set Charge before using it.
type Matcher struct {
	// Charge periodically receives the step count; a step is a few nanoseconds. It may panic to abort the match.
	Charge func(stepCount int)

	stepCount     int
	captureBounds [2 * MaxCaptures]int
	choices       []choicePoint
}

// A choicePoint is a run that backtracking can resize. A pattern has no loops, so each item has at most one.
type choicePoint struct {
	item   int
	end    int // the current end of the run
	minEnd int // the earliest end of a greedy run
}

// Capture returns the bounds of capture n, from 0. A Position has only a start.
func (m *Matcher) Capture(n int) (start, end int) {
	return m.captureBounds[2*n], m.captureBounds[2*n+1]
}

// Find returns the first match that starts at or after from, or a start of -1.
func (m *Matcher) Find(p *Pattern, s string, from int) (start, end int, err error) {
	m.stepCount = 0
	start, end, err = m.findMatch(p, s, from)
	m.flushSteps()
	return start, end, err
}

func (m *Matcher) flushSteps() {
	m.Charge(m.stepCount)
	m.stepCount = 0
}

func (m *Matcher) findMatch(p *Pattern, s string, from int) (start, end int, err error) {
	firstItem := p.firstItem
	for start = from; start <= len(s); start++ {
		if !p.Anchored && firstItem != nil && firstItem.needsByte() {
			start = m.findCandidateStart(firstItem, s, start)
			if start == len(s) {
				break
			}
		}
		if end, err = m.matchAt(p, s, start); end >= 0 || err != nil {
			return start, end, err
		}
		if p.Anchored {
			break
		}
		// Skip the leading run: a later start index in it would only retry end indexes that have failed.
		if firstItem.max == unbounded && !p.hasBackReference {
			start = m.scanRun(&firstItem.set, s, start)
		}
	}
	return -1, -1, nil
}

// findCandidateStart returns the first index at or after i at which the item could start, or len(s).
func (m *Matcher) findCandidateStart(it *item, s string, i int) int {
	from := i
	if it.op == opLiteral {
		n := strings.IndexByte(s[i:], it.text[0])
		if n < 0 {
			n = len(s) - i
		}
		m.stepCount += n / (8 * bytesPerStep)
		return i + n
	}
	for i < len(s) && !it.set.has(s[i]) {
		i++
	}
	m.stepCount += (i - from) / bytesPerStep
	return i
}

// scanRun returns the end of the run of set that starts at i.
func (m *Matcher) scanRun(set *byteSet, s string, i int) int {
	from := i
	for i < len(s) && set.has(s[i]) {
		i++
	}
	m.stepCount += (i - from) / bytesPerStep
	return i
}

// matchAt returns the end of the match that starts at i, or -1.
func (m *Matcher) matchAt(p *Pattern, s string, i int) (int, error) {
	m.choices = m.choices[:0]
	for pc := 0; pc < len(p.items); pc++ {
		m.stepCount++
		if m.stepCount > stepsPerCharge {
			m.flushSteps()
		}
		switch it := &p.items[pc]; it.op {
		case opLiteral:
			if i < len(s) && s[i] == it.text[0] && (len(it.text) == 1 || strings.HasPrefix(s[i:], it.text)) {
				i += len(it.text)
				continue
			}
		case opSingleByte:
			if i < len(s) && it.set.has(s[i]) {
				i++
				continue
			}
		case opGreedy, opPossessive:
			minEnd := i + it.min
			i = m.scanRun(&it.set, s[:i+min(it.max, len(s)-i)], i)
			if i >= minEnd {
				if it.op == opGreedy && i > minEnd {
					m.choices = append(m.choices, choicePoint{item: pc, end: i, minEnd: minEnd})
				}
				continue
			}
		case opLazy:
			m.choices = append(m.choices, choicePoint{item: pc, end: i})
			continue
		case opSave:
			m.captureBounds[it.slot] = i
			continue
		case opBalance:
			i = m.matchBalanced(it.text[0], it.text[1], s, i)
			if i >= 0 {
				continue
			}
		case opFrontier:
			if !it.set.has(byteAt(s, i-1)) && it.set.has(byteAt(s, i)) {
				continue
			}
		case opBackReference:
			if p.Captures[it.slot/2] == Text {
				text := s[m.captureBounds[it.slot]:m.captureBounds[it.slot+1]]
				m.stepCount += len(text) / (8 * bytesPerStep)
				if strings.HasPrefix(s[i:], text) {
					i += len(text)
					continue
				}
			}
		case opEnd:
			if i == len(s) {
				continue
			}
		case opError:
			return -1, p.syntaxErr
		}
		pc, i = m.backtrack(p, s)
		if pc < 0 {
			return -1, nil
		}
	}
	return i, nil
}

// backtrack resizes the most recent run that has an untried length, and returns its item index and new end, or -1.
func (m *Matcher) backtrack(p *Pattern, s string) (pc, i int) {
	for n := len(m.choices); n > 0; n-- {
		c := &m.choices[n-1]
		it := &p.items[c.item]
		switch {
		case it.op == opGreedy && c.end > c.minEnd:
			c.end--
		case it.op == opLazy && c.end < len(s) && it.set.has(s[c.end]):
			c.end++
		default:
			continue
		}
		m.choices = m.choices[:n]
		return c.item, c.end
	}
	return -1, -1
}

// matchBalanced returns the end of the balanced text that starts at i, or -1.
func (m *Matcher) matchBalanced(opening, closing byte, s string, i int) int {
	if i == len(s) || s[i] != opening {
		return -1
	}
	depth := 1
	for j := i + 1; j < len(s); j++ {
		switch s[j] {
		case closing:
			depth--
			if depth == 0 {
				m.stepCount += (j - i) / bytesPerStep
				return j + 1
			}
		case opening:
			depth++
		}
	}
	m.stepCount += (len(s) - i) / bytesPerStep
	return -1
}

// byteAt returns s[i], or zero if i is out of range, as a frontier expects.
func byteAt(s string, i int) byte {
	if i < 0 || i >= len(s) {
		return 0
	}
	return s[i]
}
