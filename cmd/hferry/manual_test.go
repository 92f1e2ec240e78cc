package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hferry/hferry/engine/testsupport/testcluster"
	"github.com/hferry/hferry/stdlib"
)

const repositoryRoot = "../.."

// listManualPages lists the Markdown files of the manual.
func listManualPages(t *testing.T) []string {
	t.Helper()
	rootPages, _ := filepath.Glob(repositoryRoot + "/*.md")
	docsPages, _ := filepath.Glob(repositoryRoot + "/docs/*.md")
	if len(rootPages) == 0 || len(docsPages) == 0 {
		t.Fatalf("found %d Markdown files in the repository root and %d in docs/, expected at least 1 in each",
			len(rootPages), len(docsPages))
	}
	return append(rootPages, docsPages...)
}

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// stepPattern matches a fenced block, with its language, title and body, or a command for the lab.
var stepPattern = regexp.MustCompile("(?ms)^```(\\w*)(?: title=\"([^\"]+)\")?\n(.*?)^```$|^<!-- lab ([^\n]+) -->$")

// TestManual executes the examples of each page in order, in a temporary directory.
//
//	```lua title="a.lua"    is saved under that name, whatever the language
//	```console              each "$ command" must print the lines after it, in which "..." is any text within a line,
//	                        or alone, any lines. A command may fail only if "echo $?" follows
//	<!-- lab ARGS -->       is a command of the test cluster, which the rest of the page then uses
//
// Other Lua must compile, and other lines that start with "hferry" must have valid flags.
func TestManual(t *testing.T) {
	for _, page := range listManualPages(t) {
		t.Run(filepath.Base(page), func(t *testing.T) {
			runner := pageRunner{t: t, dir: t.TempDir(), env: []string{"PATH=" + os.Getenv("PATH")}}
			for _, match := range stepPattern.FindAllStringSubmatch(readText(t, page), -1) {
				runner.runStep(match[1], match[2], match[3], match[4])
			}
		})
	}
}

func TestHelpExamples(t *testing.T) {
	runner := pageRunner{t: t, dir: t.TempDir(), env: []string{"PATH=" + os.Getenv("PATH")}}
	for _, cmd := range newSubcommands() {
		runner.checkFlags(cmd.Example)
	}
}

type pageRunner struct {
	t            *testing.T
	dir          string
	env          []string
	lastExitCode int // exit code of the most recent console command
}

func (r *pageRunner) runStep(language, title, body, labCommand string) {
	switch {
	case labCommand != "":
		testCluster := testcluster.Start(r.t, testcluster.Options{})
		r.env = append(r.env, testCluster.Env()...)
		if _, err := testCluster.Exec(r.dir, "", strings.Fields(labCommand)...); err != nil {
			r.t.Fatal(err)
		}
	case title != "":
		if err := os.WriteFile(filepath.Join(r.dir, title), []byte(body), 0o666); err != nil {
			r.t.Fatal(err)
		}
	case language == "console":
		r.replaySession(body)
	case language == "lua" && strings.Contains(body, "--> "): // the reference's examples, which the tests of stdlib run
	case language == "lua":
		if _, err := stdlib.Compile(stdlib.Config{Name: "example", Source: body}); err != nil {
			r.t.Error(err)
		}
	default:
		r.checkFlags(body)
	}
}

var commandOutputPattern = regexp.MustCompile(`(?m)^\$ ((?:.*\\\n)*.*)\n((?:(?:[^$\n].*)?\n)*)`)

func (r *pageRunner) replaySession(session string) {
	exchanges := commandOutputPattern.FindAllStringSubmatch(session, -1)
	if len(exchanges) == 0 {
		r.t.Errorf("console block has no line that starts with \"$ \":\n%s", session)
	}
	for i, exchange := range exchanges {
		command, expected := exchange[1], exchange[2]
		actual := r.runShell(command)
		pattern := strings.ReplaceAll(regexp.QuoteMeta("\n"+expected), "\n\\.\\.\\.\n", "\n(?:.*\n)*")
		if !regexp.MustCompile(`\A` + strings.ReplaceAll(pattern, `\.\.\.`, ".*") + `\z`).MatchString("\n" + actual) {
			r.t.Errorf("$ %s\n%s--- expected by the page:\n%s", command, actual, expected)
		} else if r.lastExitCode != 0 && (i+1 == len(exchanges) || exchanges[i+1][1] != "echo $?") {
			r.t.Errorf("$ %s\n%s--- exit code %d, expected 0 or a following `echo $?`",
				command, actual, r.lastExitCode)
		}
	}
}

var hferryCommandPattern = regexp.MustCompile(`(?m)^ *hferry (?:.*\\\n)*.*`)

func (r *pageRunner) checkFlags(text string) {
	for _, line := range hferryCommandPattern.FindAllString(text, -1) {
		// The shell function appends --help, and PATH is empty, so the line has no side effects.
		const stub = `program=$(command -v hferry); PATH=
hferry() { "$program" "$@" --help >/dev/null || echo INVALID_FLAGS >&2; }; `
		actual := r.runShell(stub + line)
		if strings.Contains(actual, "INVALID_FLAGS") {
			r.t.Errorf("command %q has invalid flags; output:\n%s", line, actual)
		}
	}
}

func (r *pageRunner) runShell(command string) string {
	cmd := exec.Command("sh", "-c", fmt.Sprintf("(exit %d); %s", r.lastExitCode, command))
	cmd.Dir, cmd.Env = r.dir, r.env
	out, err := cmd.CombinedOutput()
	if err != nil && !errors.As(err, new(*exec.ExitError)) {
		r.t.Fatal(err)
	}
	r.lastExitCode = cmd.ProcessState.ExitCode()
	return string(out)
}

var (
	codePattern        = regexp.MustCompile("(?ms)^```.*?^```$|`[^`\n]+`")
	linkPattern        = regexp.MustCompile(`\]\(([^)#:\s]*)(?:#([^)\s]+))?\)`)
	headingPattern     = regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuationPattern = regexp.MustCompile(`[^\w -]`)
)

func TestLinksResolve(t *testing.T) {
	readme := readText(t, repositoryRoot+"/README.md")
	for _, page := range listManualPages(t) {
		if name := strings.TrimPrefix(page, repositoryRoot+"/"); name != "README.md" &&
			!strings.Contains(readme, "]("+name+")") {
			t.Errorf("the README has no link to %s", name)
		}
		for _, match := range linkPattern.FindAllStringSubmatch(codePattern.ReplaceAllString(readText(t, page), ""),
			-1) {
			target, anchor := page, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: Stat of the link target %q returned %v, expected nil", page, target, err)
			} else if anchor != "" && !slices.Contains(listAnchors(readText(t, target)), anchor) {
				t.Errorf("%s: %s has no heading #%s", page, target, anchor)
			}
		}
	}
}

// listAnchors returns the anchors that GitHub generates for the headings of page.
func listAnchors(page string) (names []string) {
	for _, match := range headingPattern.FindAllStringSubmatch(page, -1) {
		names = append(names,
			strings.ReplaceAll(punctuationPattern.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}
