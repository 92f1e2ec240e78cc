package testcluster

import "strconv"

// DataNode returns the HOST:PORT on which the DataNode with index 0 transfers blocks.
func (l *Lab) DataNode() string { return "127.0.0.1:" + strconv.Itoa(l.port+2) }
