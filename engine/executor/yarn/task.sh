#!/bin/sh
# The entry point of every container. Hadoop reports only a task's exit status to its client, so this script forwards
# the task's error to the driver, even if hferry was killed or could not start. It never evaluates its input.
cat >input
rm -f error-record

# A reducer copies a mapper's startup error to the job's output.
grep -m 1 '^!' input && exit

./hferry task <input 2>stderr && exit
status=$?
cat stderr >&2
./hferry task --exited "$status" <input && exit "$status"

# hferry can't run or can't reach HDFS on this node. The first attempt fails, so that YARN retries on another node.
# A later one writes the error to the job's output, in the format that parseStartupError reads.
case $mapreduce_task_attempt_id in *_0) exit "$status" ;; esac
printf '!%s\n' "$({ uname -n; cat error-record 2>/dev/null; echo; head -c 4000 stderr; } | tr '\n\r\t' '\v  ')"
