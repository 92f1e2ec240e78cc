package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/hferry/hferry/engine/target/bulkload"
	"github.com/hferry/hferry/lua/diag"
)

func newStagingCommand() *cobra.Command {
	var dir string
	var remove, partlyLoaded bool
	var clusterFlags clusterFlags
	cmd := &cobra.Command{
		Use:   "staging [NAME...] [--remove]",
		Short: "List or remove the staging directories of jobs",
		Long: `List or remove the staging directories of jobs.

  running         is never removed
  abandoned       has changed no table; --remove deletes it
  partly loaded   "hferry load" resumes it; it is removed only with --partly-loaded
  done            the record of a --job-id; it is removed only by name, and the job can then run again`,
		RunE: func(cmd *cobra.Command, names []string) error {
			if partlyLoaded && !remove {
				return diag.Usagef("--partly-loaded requires --remove")
			}
			c := clusterFlags.newCluster(func(line string) { printStatus("%s", line) })
			defer c.Close()
			loadCluster := bulkload.AdaptCluster(c)
			root, jobs, err := bulkload.ListStagedJobs(cmd.Context(), loadCluster, dir)
			if err == nil && len(names) > 0 {
				jobs, err = selectStagedJobs(root, jobs, names)
			}
			if err != nil {
				return err
			} else if !remove {
				return printStagedJobs(root, jobs)
			}
			for _, job := range jobs {
				if cmd.Context().Err() != nil {
					break
				}
				if len(names) == 0 && job.Status != bulkload.Abandoned &&
					(job.Status != bulkload.PartlyLoaded || !partlyLoaded) {
					if job.Status != bulkload.Finished {
						printStatus("kept    %s, which is %s", job.Dir, job.Status)
					}
				} else if removeErr := job.Remove(cmd.Context(), loadCluster, partlyLoaded); removeErr != nil {
					err = errors.Join(err, clusterFlags.addRecoveryCommand(removeErr, dir))
				} else {
					printStatus("removed %s", job.Dir)
				}
			}
			if cmd.Context().Err() != nil {
				return errors.New("interrupted; `hferry staging` lists the remaining directories")
			}
			return err
		},
	}
	flags := newFlagGroup(cmd, "Flags")
	flags.BoolVar(&remove, "remove", false, "remove the named directories, or by default all abandoned ones")
	flags.BoolVar(&partlyLoaded, "partly-loaded", false, "also remove unfinished loads, without changing their tables")
	flags.StringVar(&dir, "staging", "", "the `DIR` that the jobs used as --staging")
	flags.register()
	clusterFlags.register(cmd)
	return cmd
}

// selectStagedJobs returns the job for each of names, which is a directory name, a path or a job ID.
func selectStagedJobs(root string, jobs []*bulkload.StagedJob, names []string) (selected []*bulkload.StagedJob,
	err error) {
	for _, name := range names {
		i := slices.IndexFunc(jobs, func(job *bulkload.StagedJob) bool {
			return job.Name() == name || job.Dir == strings.TrimSuffix(name, "/") ||
				job.Manifest != nil && name != "" && job.Manifest.JobID == name
		})
		if i < 0 {
			return nil, diag.Errorf("%s has no job named %q", root, name).
				WithHint("run `hferry staging` to list the jobs")
		}
		selected = append(selected, jobs[i])
	}
	return selected, nil
}

func printStagedJobs(root string, jobs []*bulkload.StagedJob) error {
	if len(jobs) == 0 {
		printStatus("no jobs in %s", root)
		return nil
	}
	printStatus("in %s:", root)
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, "NAME\tSTATE\tCHANGED\tSTAGED\tTABLES")
	for _, job := range jobs {
		state, staged, tables := string(job.Status), "-", "-"
		if job.Owner != "" {
			state += " (" + escapeControls(job.Owner) + ")"
		}
		if job.Manifest != nil {
			_, size, _ := job.Manifest.ComputeTotals()
			staged, tables = humanize.IBytes(uint64(size)), strings.Join(job.Manifest.ListTableNames(), ",")
		}
		fmt.Fprintf(out, "%s\t%s\t%s\t%s\t%s\n", escapeControls(job.Name()), state, job.Modified.Format(time.DateTime),
			staged, escapeControls(tables))
	}
	return out.Flush()
}
