package fakehbase

import (
	"bytes"
	"context"
	"crypto/rand"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/hferry/hferry/engine/hbase"
	"github.com/hferry/hferry/engine/vfs"
)

// checkRegion returns the table name if region is online.
func (s *Server) checkRegion(name hbase.TableName, region hbase.Region) (table, error) {
	tableState, err := s.copyTable(name)
	if !slices.ContainsFunc(
		tableState.regions,
		func(online hbase.Region) bool { return bytes.Equal(online.Name, region.Name) },
	) {
		return tableState, newException("NotServingRegionException", string(region.Name))
	}
	return tableState, err
}

// PrepareBulkLoad implements bulkload.HBase.
func (s *Server) PrepareBulkLoad(_ context.Context, name hbase.TableName, region hbase.Region) (string, error) {
	token := vfs.Join(s.RootDir, "staging", s.User()+"__"+name.Name+"__"+strings.ToLower(rand.Text()))
	err := runUpdate(s.selectFault("PrepareBulkLoad"), func() error {
		if _, err := s.checkRegion(name, region); err != nil {
			return err
		}
		return s.Files.MkdirAll(token, 0o777)
	})
	if err != nil {
		return "", err
	}
	return token, nil
}

// CleanupBulkLoad implements bulkload.HBase. It also deletes the files that a failed call left in token.
func (s *Server) CleanupBulkLoad(_ context.Context, name hbase.TableName, region hbase.Region, token string) error {
	return runUpdate(s.selectFault("CleanupBulkLoad"), func() error {
		if _, err := s.checkRegion(name, region); err != nil {
			return err
		}
		return s.Files.RemoveAll(token)
	})
}

// BulkLoad implements bulkload.HBase.
func (s *Server) BulkLoad(
	_ context.Context, name hbase.TableName, region hbase.Region, request hbase.BulkLoad,
) (isLoaded bool, err error) {
	call := &loadCall{Server: s, name: name, region: region, request: request, fault: s.selectFault("BulkLoad")}
	if call.fault == Disconnect {
		s.runningCalls.Go(func() { _, _ = call.loadFiles() })
		return false, errConnectionLost
	}
	err = runUpdate(call.fault, func() (err error) {
		isLoaded, err = call.loadFiles()
		return err
	})
	return isLoaded && err == nil, err
}

// A loadCall is the server's side of one BulkLoad call.
type loadCall struct {
	*Server
	name    hbase.TableName
	region  hbase.Region
	request hbase.BulkLoad
	fault   Fault
}

func (c *loadCall) loadFiles() (isLoaded bool, err error) {
	tableState, err := c.checkRegion(c.name, c.region)
	if err != nil {
		return false, err
	}
	for _, file := range c.request.Files {
		if c.quotasEnabled && !c.canStat(file.Path) {
			return false, newException("SpaceLimitingException", "Could not verify length of file: "+file.Path)
		}
	}
	if c.request.Token == "" {
		return false, newException("DoNotRetryIOException", "the fake requires a bulk token")
	}
	if c.fault == Reject || !c.validateFiles(&tableState.descriptor) {
		return false, nil
	}
	isLoaded = c.stageFiles() && c.fault != FailInToken && c.commitFiles()
	if !isLoaded && c.fault != FailInToken && !c.isCopy() {
		for _, file := range c.request.Files {
			c.transferFile(c.getStagedPath(file), file.Path, false)
		}
	}
	return isLoaded, nil
}

// canStat reports whether url exists, and other users can traverse all its parents.
func (s *Server) canStat(url string) bool {
	_, name := vfs.Split(url)
	for parent := path.Dir(name); parent != "/"; parent = path.Dir(parent) {
		if info, err := s.Files.Stat(parent); err != nil || info.Mode()&0o001 == 0 {
			return false
		}
	}
	exists, _ := vfs.Exists(s.Files, url)
	return exists
}

func (c *loadCall) isCopy() bool { return c.request.Copy || c.Files.GetCapabilities(c.RootDir).Mounted }

func (c *loadCall) getStagedPath(file hbase.FamilyFile) string {
	return vfs.Join(c.request.Token, file.Family, path.Base(file.Path))
}

// validateFiles creates the family directories in the token directory, and reports whether all files fit the region.
func (c *loadCall) validateFiles(descriptor *hbase.Table) bool {
	time.Sleep(c.StepLatency)
	for _, file := range c.request.Files {
		_ = c.Files.Mkdir(vfs.Join(c.request.Token, file.Family), 0o777) // if it is missing, stageFiles fails
	}
	return !slices.ContainsFunc(c.request.Files, func(file hbase.FamilyFile) bool {
		reader, err := c.openHFile(file.Path)
		return err != nil || descriptor.Family(file.Family) == nil ||
			!c.region.Contains(reader.Info().First.Row) || !c.region.Contains(reader.Info().Last.Row)
	})
}

func (c *loadCall) stageFiles() bool {
	for _, file := range c.request.Files {
		if !c.transferFile(file.Path, c.getStagedPath(file), c.isCopy()) {
			return false
		}
	}
	return true
}

func (c *loadCall) commitFiles() bool {
	isCopy := c.Files.GetCapabilities(c.RootDir).Mounted
	for _, file := range c.request.Files {
		store := vfs.Join(c.getTableDirectory(c.name), string(c.region.Name), file.Family)
		_ = c.Files.MkdirAll(store, 0o755) // if it is missing, transferFile fails
		if !c.transferFile(c.getStagedPath(file), vfs.Join(store, rand.Text()), isCopy) || c.fault == FailInCommit {
			return false
		}
	}
	return true
}

// transferFile moves or copies a file in one step, and reports whether it succeeded.
func (c *loadCall) transferFile(from, to string, isCopy bool) bool {
	time.Sleep(c.StepLatency)
	if !isCopy {
		return c.Files.Rename(from, to) == nil
	}
	data, err := vfs.ReadFile(c.Files, from)
	return err == nil && vfs.WriteFile(c.Files, to, data) == nil
}
