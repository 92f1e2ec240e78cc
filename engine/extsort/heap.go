package extsort

// A recordHeap is a min-heap of cursors by their current records. Most comparisons read only heapItem.prefix.
type recordHeap struct {
	items        []heapItem
	prefixOffset int
}

type heapItem struct {
	prefix uint64
	cursor *cursor
}

func (a heapItem) isBefore(b heapItem) bool {
	if a.prefix != b.prefix {
		return a.prefix < b.prefix
	}
	return compareRecords(a.cursor.record, b.cursor.record) < 0
}

func (h *recordHeap) equalsTop(i int) bool {
	return i < len(h.items) && h.items[i].prefix == h.items[0].prefix &&
		compareRecords(h.items[i].cursor.record, h.items[0].cursor.record) == 0
}

// push adds c, unless it is exhausted.
func (h *recordHeap) push(c *cursor) {
	if c.record != nil {
		h.items = append(h.items, heapItem{})
		h.siftUp(len(h.items)-1, heapItem{readKeyPrefix(c.record.key(), h.prefixOffset), c})
	}
}

func (h *recordHeap) pop() *cursor {
	top, last := h.items[0].cursor, h.items[len(h.items)-1]
	h.items = h.items[:len(h.items)-1]
	if len(h.items) > 0 {
		h.siftDown(last)
	}
	return top
}

// replaceTop restores the heap invariant after the top cursor has advanced.
func (h *recordHeap) replaceTop() {
	if c := h.items[0].cursor; c.record == nil {
		h.pop()
	} else {
		h.siftDown(heapItem{readKeyPrefix(c.record.key(), h.prefixOffset), c})
	}
}

// siftDown replaces the top item with item. It works bottom-up, because item most likely belongs near a leaf.
func (h *recordHeap) siftDown(item heapItem) {
	items := h.items
	index := 0
	for child := 1; child < len(items); child = 2*index + 1 {
		if child+1 < len(items) {
			left := items[child]
			right := items[child+1]
			step := 0
			if right.prefix < left.prefix { // branchless, since random keys would be mispredicted
				step = 1
			}
			if right.prefix == left.prefix && right.isBefore(left) {
				step = 1
			}
			child += step
		}
		items[index], index = items[child], child
	}
	h.siftUp(index, item)
}

func (h *recordHeap) siftUp(index int, item heapItem) {
	for index > 0 && item.isBefore(h.items[(index-1)/2]) {
		h.items[index], index = h.items[(index-1)/2], (index-1)/2
	}
	h.items[index] = item
}
