package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/hferry/hferry/engine/source/hfilescan"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/hfile"
	"github.com/hferry/hferry/lua/diag"
)

func newInspectCommand() *cobra.Command {
	var clusterFlags clusterFlags
	var showMetadata bool
	cmd := &cobra.Command{
		Use:   "inspect HFILE...",
		Short: "Print the metadata of HFiles and check their integrity",
		Long: `Describe HFiles, and check their checksums, order, indexes, Bloom filters, time range and counts.
Each argument is a file or a directory, local or hdfs://. The exit code is 1 if any file fails a check.`,
		Example: "  hferry inspect out\n  hferry inspect hdfs://namenode/hbase/data/shop/orders",
		Args:    requireArgs("HFILE"),
		RunE: func(cmd *cobra.Command, paths []string) error {
			c := clusterFlags.newCluster(func(printField string) { cmd.PrintErrln(escapeControls(printField)) })
			defer c.Close()
			var files []hfilescan.File
			for _, path := range paths {
				pathFiles, err := hfilescan.FindFiles(c.Files(), path)
				if err != nil {
					return err
				}
				files = append(files, pathFiles...)
			}
			return inspectFiles(cmd, c.Files(), files, showMetadata)
		},
	}
	cmd.Flags().BoolVar(&showMetadata, "metadata", false, "also print each file's raw file info")
	clusterFlags.register(cmd)
	return cmd
}

type inspectResult struct {
	info     *hfile.Info
	checkErr error
}

// startChecks checks files concurrently, and returns the results in the order of files.
func startChecks(ctx context.Context, fsys vfs.FS, files []hfilescan.File) <-chan chan inspectResult {
	results := make(chan chan inspectResult, runtime.GOMAXPROCS(0))
	go func() {
		defer close(results)
		for _, file := range files {
			result := make(chan inspectResult, 1)
			select {
			case results <- result:
			case <-ctx.Done():
				return
			}
			go func() {
				info, checkErr := file.Check(ctx, fsys)
				result <- inspectResult{info, checkErr}
			}()
		}
	}()
	return results
}

func inspectFiles(cmd *cobra.Command, fsys vfs.FS, files []hfilescan.File, showMetadata bool) error {
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	checks := startChecks(ctx, fsys, files)
	var failedCount, cellCount int64
	for _, file := range files {
		pending := <-checks
		if pending == nil {
			return ctx.Err()
		}
		result := <-pending
		if ctx.Err() != nil {
			return ctx.Err()
		}
		fmt.Fprintln(out, escapeControls(file.Path))
		if result.info != nil {
			printHFileInfo(out, result.info, showMetadata)
			cellCount += result.info.Cells
		}
		if result.checkErr == nil {
			fmt.Fprintln(out, "  check        ok")
		} else {
			fmt.Fprintln(out, "  check        FAILED")
			fmt.Fprintln(cmd.ErrOrStderr(), escapeControls(diag.Render(result.checkErr)))
			failedCount++
		}
	}
	if failedCount > 0 {
		return fmt.Errorf("%d of %d files failed the check", failedCount, len(files))
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "no errors (files: %d, cells: %s)\n", len(files), humanize.Comma(cellCount))
	return nil
}

func printHFileInfo(out io.Writer, info *hfile.Info, showMetadata bool) {
	printField := func(name string, value any) { fmt.Fprintf(out, "  %-12s %v\n", name, value) }
	printField(
		"format",
		fmt.Sprintf("HFile version %d, %s, index depth %d", info.Version, humanize.IBytes(uint64(info.Size)),
			info.IndexLevels),
	)
	printField("cells", info.Cells)
	printField("compression", info.Codec)
	printField("encoding", info.Encoding)
	printField("bloom", info.Bloom)
	printField("tags", info.Tags)
	if info.Cells > 0 {
		printField("family", hfile.Escape(info.First.Family))
		printField("first key", info.First.KeyString())
		printField("last key", info.Last.KeyString())
		printField("time range", fmt.Sprintf("%d to %d", info.MinTimestamp, info.MaxTimestamp))
	}
	if info.Created > 0 {
		printField("created", time.UnixMilli(info.Created).UTC().Format(time.RFC3339))
	}
	if info.MaxSequenceID >= 0 {
		printField("sequence id", info.MaxSequenceID)
	}
	if showMetadata {
		for _, name := range slices.Sorted(maps.Keys(info.Metadata)) {
			printField("file info", hfile.Escape([]byte(name))+" = "+hfile.Escape(info.Metadata[name]))
		}
	}
}
