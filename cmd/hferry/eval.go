package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/hferry/hferry/engine/lookup"
	"github.com/hferry/hferry/engine/registry"
	"github.com/hferry/hferry/engine/script"
	"github.com/hferry/hferry/stdlib"
)

func newEvalCommand() *cobra.Command {
	var flags jobFlags
	cmd := &cobra.Command{
		Use:     "eval FILE",
		Short:   "Run a Lua file with the standard modules",
		Long:    "Run the top level of a Lua file, as a job would. print writes to standard output.",
		Example: "  hferry eval try.lua",
		Args:    cobra.MatchAll(requireArgs("FILE"), cobra.MaximumNArgs(1)),
		RunE: func(cmd *cobra.Command, args []string) error {
			source, err := script.Open(args[0], flags.libraryDirs)
			if err != nil {
				return err
			}
			log := func(line string) { fmt.Fprintln(os.Stderr, escapeControls(line)) }
			cluster := flags.cluster.newCluster(log)
			out := bufio.NewWriter(os.Stdout)
			defer cluster.Close()
			options := script.Options{Params: flags.job.Params, Timestamp: time.Now().UnixMilli(), Plain: true}
			options.Print = func(line string) { fmt.Fprintln(out, line) }
			if term.IsTerminal(int(os.Stdout.Fd())) {
				options.Print = func(line string) { fmt.Fprintln(out, escapeControls(line)) }
			}
			inputs := registry.NewInputs(cluster, nil)
			host := evalHost{Cache: lookup.NewCache(cmd.Context(), inputs, options.Timestamp, defaultMemory), log: log}
			_, err = source.Start(cmd.Context(), options, host)
			return errors.Join(err, out.Flush())
		},
	}
	flags.addScriptFlags(cmd)
	flags.cluster.register(cmd)
	return cmd
}

// An evalHost is the Host of a top-level chunk, which cannot call put or emit.
type evalHost struct {
	*lookup.Cache
	unimplementedHost
	log func(string)
}

// unimplementedHost supplies the Host methods that only map can call. Its Host is nil.
type unimplementedHost struct{ stdlib.Host }

func (h evalHost) Log(line string) { h.log(line) }

func (h evalHost) Count(name string, n float64) { h.log(fmt.Sprintf("count %s: %v", name, n)) }
