package hdfs

import (
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/hferry/hferry/engine/internal/hadooppb"
	"github.com/hferry/hferry/engine/vfs"
)

const (
	// probeTimeout is the time that a live DataNode may take to accept a connection and close it.
	probeTimeout = 2 * dialTimeout
	// probeInterval is the minimum time between two probes of an excluded DataNode.
	probeInterval = 10 * time.Second
)

// A dataNode is one member of a write pipeline.
type dataNode struct {
	address string
	info    *hadooppb.DatanodeInfoProto
}

type excludedNode struct {
	dataNode
	lastProbe time.Time
}

// A filePlacement is the placement state of an open file. Its blockPlacer's mutex guards it.
type filePlacement struct {
	vfs.Placement
	fileID       uint64                      // the inode, once a block has been requested
	pipeline     []dataNode                  // the last block's DataNodes
	excludedNode *hadooppb.DatanodeInfoProto // a responsive DataNode that the file's next blocks avoid
}

// A blockPlacer excludes failed DataNodes from new blocks. The NameNode keeps assigning a dead DataNode for ten
// minutes.
type blockPlacer struct {
	useHostname bool // dfs.client.use.datanode.hostname

	mu       sync.Mutex
	files    map[string]*filePlacement // by path
	excluded map[string]*excludedNode  // by address
}

func newBlockPlacer(useHostname bool) *blockPlacer {
	return &blockPlacer{
		useHostname: useHostname, files: map[string]*filePlacement{}, excluded: map[string]*excludedNode{},
	}
}

// registerFile tracks file under name. Unless replace is set, an open file of that name keeps its entry.
func (p *blockPlacer) registerFile(name string, file *filePlacement, replace bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if replace || p.files[name] == nil {
		p.files[name] = file
	}
}

func (p *blockPlacer) unregisterFile(name string, file *filePlacement) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.files[name] == file {
		delete(p.files, name)
	}
}

func (p *blockPlacer) getFileID(file *filePlacement) uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return file.fileID
}

// encodeCreateFields returns the fields to append to a CreateRequestProto.
func (p *blockPlacer) encodeCreateFields(request []byte) []byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	file := p.files[decodeMessage[hadooppb.CreateRequestProto](request).GetSrc()]
	if file == nil || file.StoragePolicy == "" {
		return nil
	}
	return encodeMessage(&hadooppb.CreateRequestProto{StoragePolicy: &file.StoragePolicy})
}

// encodeAddBlockFields returns the fields to append to an AddBlockRequestProto, and the file that it is for.
func (p *blockPlacer) encodeAddBlockFields(request []byte) (fields []byte, file *filePlacement) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var additions hadooppb.AddBlockRequestProto
	for _, node := range p.excluded {
		additions.ExcludeNodes = append(additions.ExcludeNodes, node.info)
		if time.Since(node.lastProbe) > probeInterval {
			node.lastProbe = time.Now()
			go p.probeNode(node.dataNode)
		}
	}
	decoded := decodeMessage[hadooppb.AddBlockRequestProto](request)
	file = p.files[decoded.GetSrc()]
	if file == nil {
		return encodeMessage(&additions), nil
	}
	if file.fileID == 0 {
		file.fileID = decoded.GetFileId()
	}
	if file.excludedNode != nil {
		additions.ExcludeNodes = append(additions.ExcludeNodes, file.excludedNode)
	}
	if file.FavoredNode != "" {
		additions.FavoredNodes = []string{file.FavoredNode}
	}
	return encodeMessage(&additions), file
}

// recordPipeline reads an AddBlockResponseProto.
func (p *blockPlacer) recordPipeline(file *filePlacement, response []byte) {
	var pipeline []dataNode
	for _, info := range decodeMessage[hadooppb.AddBlockResponseProto](response).GetBlock().GetLocs() {
		id := info.GetId()
		host := id.GetIpAddr()
		if p.useHostname {
			host = id.GetHostName()
		}
		port := strconv.Itoa(int(id.GetXferPort()))
		pipeline = append(pipeline, dataNode{net.JoinHostPort(host, port), info})
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	file.pipeline = pipeline
}

// excludeFailedNodes excludes the unresponsive DataNodes of file's pipeline from all new blocks. If all respond, as
// after a disk failure, file alone avoids the one at failedIndex, or a random one if failedIndex is negative.
func (p *blockPlacer) excludeFailedNodes(file *filePlacement, failedIndex int) {
	p.mu.Lock()
	pipeline := file.pipeline
	p.mu.Unlock()
	var probes sync.WaitGroup
	for _, node := range pipeline {
		probes.Go(func() { p.probeNode(node) })
	}
	probes.Wait()

	p.mu.Lock()
	defer p.mu.Unlock()
	file.excludedNode = nil
	for _, node := range pipeline {
		if p.excluded[node.address] != nil {
			return
		}
	}
	if failedIndex >= 0 && failedIndex < len(pipeline) {
		file.excludedNode = pipeline[failedIndex].info
	} else if len(pipeline) > 0 {
		file.excludedNode = pipeline[rand.IntN(len(pipeline))].info
	}
}

// clearExclusions resets all exclusions. It is called when the NameNode cannot allocate another DataNode.
func (p *blockPlacer) clearExclusions(file *filePlacement) {
	p.mu.Lock()
	defer p.mu.Unlock()
	file.excludedNode = nil
	clear(p.excluded)
}

// probeNode excludes node if it is unresponsive, and otherwise ends its exclusion.
func (p *blockPlacer) probeNode(node dataNode) {
	responsive := isResponsive(node.address)
	p.mu.Lock()
	defer p.mu.Unlock()
	if responsive {
		delete(p.excluded, node.address)
	} else {
		p.excluded[node.address] = &excludedNode{node, time.Now()}
	}
}

// isResponsive sends an empty stream, which a DataNode answers by closing the connection. The kernel of a hung
// DataNode accepts the connection, but does not close it.
func isResponsive(address string) bool {
	deadline := time.Now().Add(probeTimeout)
	conn, err := (&net.Dialer{Deadline: deadline}).Dial("tcp", address)
	if err != nil {
		return false
	}
	defer conn.Close()
	if err := errors.Join(conn.SetDeadline(deadline), conn.(*net.TCPConn).CloseWrite()); err != nil {
		return false
	}
	_, err = io.Copy(io.Discard, conn)
	return !errors.Is(err, os.ErrDeadlineExceeded)
}
