package yarn

import (
	"context"
	"crypto/rand"
	"path"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/hferry/hferry/engine/executor"
	"github.com/hferry/hferry/engine/executor/local"
	"github.com/hferry/hferry/engine/extsort"
	"github.com/hferry/hferry/engine/vfs"
	"github.com/hferry/hferry/engine/write"
)

// Merge implements executor.Executor. Tasks write the HFiles if they can reach the directory. The driver merges
// into any other sink, from the runs on HDFS.
func (e *Executor) Merge(ctx context.Context, partitions []executor.Partition) (executor.MergeResult, error) {
	needsDriver := func(partition executor.Partition) bool { return partition.Files == nil }
	if e.mergeTaskCount == 0 || slices.ContainsFunc(partitions, needsDriver) {
		return e.mergeInDriver(ctx, partitions)
	}
	return e.mergeInTasks(ctx, partitions)
}

func (e *Executor) mergeInDriver(ctx context.Context, partitions []executor.Partition) (executor.MergeResult, error) {
	partitions = slices.Clone(partitions)
	var overwrittenCount int64
	for i := range partitions {
		table := partitions[i].Runs[0].Table
		if e.gatheredRuns[table] == nil {
			runs, err := e.gatherer.Gather(ctx, e.runs[table], extsort.Range{})
			if err != nil {
				return executor.MergeResult{}, err
			}
			e.gatheredRuns[table] = runs
		}
		partitions[i].Runs = e.gatheredRuns[table]
		overwrittenCount += extsort.SumOverwritten(partitions[i].Runs)
	}
	result, err := e.driver.Merge(ctx, partitions)
	result.Counts.Overwritten += overwrittenCount
	return result, err
}

// mergeInTasks gives each attempt its own directory, and moves only the files that a task's response lists.
func (e *Executor) mergeInTasks(ctx context.Context, partitions []executor.Partition) (executor.MergeResult, error) {
	fsys := e.process.Cluster.Files()
	result := executor.MergeResult{Files: make([][]write.File, len(partitions))}
	request := e.buildMergeRequest(partitions)
	keepsFiles := len(partitions) > 0 && partitions[0].Files.Directory != ""
	if keepsFiles {
		request.Directory = vfs.Join(partitions[0].Files.Directory, "_tasks-"+rand.Text())
		if err := fsys.Mkdir(request.Directory, 0o777); err != nil {
			return result, err
		}
	}
	if err := e.job.SendMergeRequest(Encode(request)); err != nil {
		return result, err
	}
	err := e.job.AwaitPhase(ctx, Merge, func(_ int, data []byte) error {
		response, err := Decode[mergeResponse](data)
		if err != nil {
			return err
		}
		result.Counts.Add(response.Counts)
		for i, files := range response.Files {
			result.Files[i] = append(result.Files[i], files...)
			if !keepsFiles {
				continue
			}
			destination := vfs.Join(partitions[i].Files.Directory, partitions[i].Files.Subdirectory)
			if err := moveFiles(fsys, files, vfs.Join(response.Directory, strconv.Itoa(i)), destination); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil && keepsFiles {
		err = fsys.RemoveAll(request.Directory)
	}
	for _, files := range result.Files {
		slices.SortFunc(files, write.Compare)
	}
	return result, err
}

// buildMergeRequest divides partitions into ranges of similar size, and assigns adjacent ranges to each task.
func (e *Executor) buildMergeRequest(partitions []executor.Partition) mergeRequest {
	var totalBytes int64
	for _, partition := range partitions {
		totalBytes += extsort.SumSizes(partition.Runs)
	}
	rangeBytes := max(totalBytes/int64(e.mergeTaskCount*e.plan.Workers), 1)
	request := mergeRequest{Tasks: make([]map[int][]extsort.Range, e.mergeTaskCount)}
	var offset float64
	for i, partition := range partitions {
		layout := partition.Files.Layout
		request.Partitions = append(request.Partitions, mergePartition{layout, e.runs[partition.Runs[0].Table]})
		partitionBytes := extsort.SumSizes(partition.Runs)
		rangeCount := min(
			(partitionBytes+rangeBytes/2)/rangeBytes,
			max(partitionBytes/local.MinRangeBytes, int64(e.options.MergeTasks)),
		)
		ranges := layout.ComputeRanges(partition.Runs, int(max(rangeCount, 1)))
		for k, keys := range ranges {
			midpoint := offset + (float64(k)+0.5)*float64(partitionBytes)/float64(len(ranges))
			taskIndex := min(int(midpoint/float64(totalBytes)*float64(e.mergeTaskCount)), e.mergeTaskCount-1)
			if request.Tasks[taskIndex] == nil {
				request.Tasks[taskIndex] = map[int][]extsort.Range{}
			}
			request.Tasks[taskIndex][i] = append(request.Tasks[taskIndex][i], keys)
		}
		offset += float64(partitionBytes)
	}
	return request
}

func moveFiles(fsys vfs.FS, files []write.File, sourceDirectory, targetDirectory string) error {
	var group errgroup.Group
	group.SetLimit(maxParallelCalls)
	for _, file := range files {
		group.Go(func() error {
			if err := fsys.MkdirAll(vfs.Join(targetDirectory, file.Family), 0o777); err != nil {
				return err
			}
			name := path.Join(file.Family, file.Name)
			return fsys.Rename(vfs.Join(sourceDirectory, name), vfs.Join(targetDirectory, name))
		})
	}
	return group.Wait()
}
