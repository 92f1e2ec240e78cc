package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/hferry/hferry/engine"
	"github.com/hferry/hferry/engine/memory"
	"github.com/hferry/hferry/engine/report"
	"github.com/hferry/hferry/engine/script"
	"github.com/hferry/hferry/engine/target"
	"github.com/hferry/hferry/lua/diag"
)

const defaultMemory = 1 << 30

// jobFlags are the flags of every command that maps an input.
type jobFlags struct {
	input   inputFlags
	cluster clusterFlags
	yarn    yarnFlags
	job     engine.Job
	target  target.Options

	libraryDirs []string
	reportPath  string
}

// addScriptFlags adds the flags for a user-supplied script.
func (f *jobFlags) addScriptFlags(cmd *cobra.Command) {
	flags := newFlagGroup(cmd, "Script")
	addParamFlag(flags, &f.job.Params)
	flags.StringArrayVar(&f.libraryDirs, "lib", nil, "add `DIR` to the search path of require; may be repeated")
	flags.register()
}

func addParamFlag(flags flagGroup, params *map[string]string) {
	*params = map[string]string{}
	flags.Func("param", "`NAME=VALUE` for the script's param(); may be repeated", func(text string) error {
		name, value, ok := strings.Cut(text, "=")
		if _, repeated := (*params)[name]; !ok || name == "" || repeated {
			return errors.New("expected NAME=VALUE with a unique NAME")
		}
		(*params)[name] = value
		return nil
	})
}

// addRejectAndReportFlags adds the flags of a job that reads all its input.
func (f *jobFlags) addRejectAndReportFlags(cmd *cobra.Command) {
	policy := &f.job.Rejects
	policy.Max = -1
	flags := newFlagGroup(cmd, "Bad rows and results")
	flags.StringVar(&policy.File, "rejects", "", "write bad rows to this JSON Lines `FILE` and continue")
	flags.Func("max-rejects", "fail if bad rows exceed `N|P%` (default: over half, and over 100)", f.setMaxRejects)
	flags.StringVar(&f.reportPath, "report", "", "write the counts as JSON to `FILE`, on failure too")
	flags.register()
	f.yarn.register(cmd)
}

// register adds the flags of every job. allowTableInput also adds the flags for table input.
func (f *jobFlags) register(cmd *cobra.Command, allowTableInput bool) {
	f.input.addFileFlags(cmd)
	if allowTableInput {
		f.input.addTableFlags(cmd, true)
	}
	flags := newFlagGroup(cmd, "Job")
	flags.Func("timestamp", "the job timestamp in `MS` since 1970 (default: the cluster's clock)", f.setTimestamp)
	flags.BoolVar(&f.job.AllowFutureTimestamps, "allow-future-timestamps", false,
		"allow cell timestamps more than a day in the future")
	addWorkersFlag(flags, &f.job.Workers)
	f.cluster.addMaxRate(flags)
	f.job.Memory = defaultMemory
	flags.Func("memory", "limit the process to about this `SIZE` (default 1GiB)", func(text string) error {
		size, err := humanize.ParseBytes(text)
		f.job.Memory = int64(size)
		if err != nil || f.job.Memory < memory.MinLimit {
			return fmt.Errorf("expected a size with a unit, at least %s", humanize.IBytes(memory.MinLimit))
		}
		return nil
	})
	flags.Func("tmp", "spill sorted rows to `DIR` (default $TMPDIR or /tmp)", func(dir string) error {
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return errors.New("expected an existing local directory")
		}
		f.job.TempDirectory = dir
		return nil
	})
	flags.register()
	f.cluster.register(cmd)
}

// setMaxRejects parses --max-rejects, which is a row count or a percentage.
func (f *jobFlags) setMaxRejects(text string) error {
	number, isPercent := strings.CutSuffix(text, "%")
	limit, err := strconv.ParseFloat(number, 64)
	isValid := isPercent && limit <= 100 || limit == math.Trunc(limit) && limit < 1<<62
	if err != nil || limit < 0 || !isValid {
		return errors.New("expected a row count, such as 100, or a percentage, such as 0.5%")
	}
	f.job.Rejects.Max = limit
	f.job.Rejects.Percent = isPercent
	return nil
}

func (f *jobFlags) setTimestamp(text string) error {
	// The last millisecond of the year 9999. A larger value has the wrong unit, and would mask all later writes.
	const maxTimestamp = 253402300799999
	timestamp, err := strconv.ParseInt(text, 10, 64)
	if err != nil || timestamp < 1 || timestamp > maxTimestamp {
		return fmt.Errorf("expected milliseconds since 1970, from 1 to %d", int64(maxTimestamp))
	}
	f.job.Timestamp = timestamp
	return nil
}

// addWorkersFlag adds --workers, and sets workerCount to its default.
func addWorkersFlag(flags flagGroup, workerCount *int) {
	*workerCount = runtime.GOMAXPROCS(0)
	flags.Func("workers", "use `N` worker threads (default: one per core)", func(text string) error {
		parsedCount, err := strconv.Atoi(text)
		if err != nil || parsedCount < 1 || parsedCount > 4096 {
			return errors.New("expected an integer from 1 to 4096")
		}
		*workerCount = parsedCount
		return nil
	})
}

// openScript reads the script that the first argument names.
func (f *jobFlags) openScript(args []string) (*script.Script, error) {
	return script.Open(args[0], f.libraryDirs)
}

// executeJob runs the job, writes its report, and prints the result with printResult.
func (f *jobFlags) executeJob(ctx context.Context, open func() (*script.Script, error), inputs []string,
	printResult func(*report.Report)) error {
	job := &f.job
	job.Rejects.Keep = job.Rejects.File != ""
	if !job.Rejects.Keep && job.Rejects.Max > 0 {
		return diag.Usagef("--max-rejects requires --rejects FILE, so that no row is lost")
	}
	f.yarn.options.Staging = f.target.Staging
	if err := f.yarn.apply(job); err != nil {
		return err
	}
	f.target.Terminal = term.IsTerminal(int(os.Stdout.Fd()))
	display := newProgressDisplay()
	job.Inputs = inputs
	job.InputFlags = f.input.apply
	job.Observer = display
	job.Stdin, job.Stdout = os.Stdin, os.Stdout
	job.Cluster = f.cluster.newCluster(display.Log)
	job.ReportFile = f.reportPath
	defer job.Cluster.Close()

	result, err := job.RunWithReport(func() (_ *report.Report, err error) {
		if job.Script, err = open(); err != nil {
			return nil, err
		}
		result, err := job.Run(ctx, f.target)
		return result, f.cluster.addRecoveryCommand(err, f.target.Staging)
	})
	display.close()
	printRejects(result)
	if err == nil || result.Differences > 0 {
		printResult(result)
	}
	return err
}
