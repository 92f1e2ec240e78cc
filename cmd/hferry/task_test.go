package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/hferry/hferry/engine/credentials"
	"github.com/hferry/hferry/engine/executor/yarn"
	"github.com/hferry/hferry/engine/registry"
)

// In a container, the test binary records each attempt in the directory that -D test.attempts names, and injects the
// fault that -D test.fault names. It copies its token file to the directory that -D test.credentials names.
func init() {
	dir, attempt := os.Getenv("test_attempts"), os.Getenv("mapreduce_task_attempt_id")
	if dir == "" || len(os.Args) != 2 || os.Args[1] != "task" {
		return
	}
	environment := strings.Join(os.Environ(), "\n") + "\n"
	if err := os.WriteFile(filepath.Join(dir, attempt), []byte(environment), 0o666); err != nil {
		panic(err)
	}
	if directory := os.Getenv("test_credentials"); directory != "" {
		data, _ := os.ReadFile(os.Getenv(credentials.FileVariable)) // the test fails on an empty file
		if err := os.WriteFile(filepath.Join(directory, attempt), data, 0o600); err != nil {
			panic(err)
		}
	}
	switch os.Getenv("test_fault") {
	case "hang":
		time.Sleep(10 * time.Minute)
	case "panic":
		panic("the test's own panic")
	case "kill":
		if strings.HasSuffix(attempt, "_000000_0") {
			panic(yarn.Serve(context.Background(), os.Stdin, runTaskAndCrash))
		}
	}
}

// runTaskAndCrash leaves files on HDFS that would duplicate cells if they were committed. A map task kills itself once
// its output file exists. A merge task writes all its HFiles, then kills itself and its JVM.
func runTaskAndCrash(ctx context.Context, task *yarn.Task) ([]byte, error) {
	if task.Phase == yarn.Map {
		go func() {
			for {
				if _, err := task.Cluster.Files().Stat(task.OutputPath); err == nil {
					_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
				}
			}
		}()
	}
	if _, err := registry.RunTask(ctx, task); err != nil {
		return nil, err
	}
	if task.Phase == yarn.Merge {
		var shellPID, jvmPID int
		var name, state string
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", os.Getppid()))
		if _, err := fmt.Sscan(string(stat), &shellPID, &name, &state, &jvmPID); err != nil {
			return nil, err
		}
		for _, pid := range []int{jvmPID, shellPID, os.Getpid()} {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
	select {}
}
