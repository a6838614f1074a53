package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"stormwatch/collectors"
	"stormwatch/internal/run/recording"
)

// outputFileFlags name, in any command, a file that the run writes.
var outputFileFlags = []string{"record", "junit", "report", "output", "profile-out"}

// checkOutputs refuses a run that would write over a recording, over something that it reads, or twice
// to one file. Besides inputs, the value of any other flag counts as read.
func checkOutputs(command *cobra.Command, inputs ...string) error {
	var outputs []*pflag.Flag
	inputs = slices.Clone(inputs)
	command.Flags().Visit(func(flag *pflag.Flag) {
		if !slices.Contains(outputFileFlags, flag.Name) {
			inputs = append(inputs, flagValues(flag)...)
		} else if flag.Value.String() != "-" {
			outputs = append(outputs, flag)
		}
	})
	for i, flag := range outputs {
		path := flag.Value.String()
		existing, err := os.Stat(path)
		if err == nil && !existing.Mode().IsRegular() {
			continue // such as /dev/null, where nothing is lost
		}
		for _, other := range outputs[:i] {
			if sameFile(path, other.Value.String()) {
				return fmt.Errorf("--%s and --%s both name %s: give each a file of its own", other.Name, flag.Name, path)
			}
		}
		switch {
		case existing == nil || flag.Name == "record": // which replaces nothing
		case recording.Is(path):
			return fmt.Errorf("--%s: %s is a recording, and would be overwritten: choose another name", flag.Name, path)
		case slices.ContainsFunc(inputs, func(input string) bool { return sameFile(path, inputPath(input)) }):
			return fmt.Errorf("--%s: %s is read by this run, and would be overwritten: choose another name", flag.Name, path)
		}
	}
	return nil
}

func inputPath(value string) string {
	if path, isFile := collectors.FileOf(value); isFile {
		return path
	}
	return value
}

// sameFile reports whether two paths lead to one file, or would once it is created.
func sameFile(a, b string) bool {
	if sameExisting(a, b) {
		return true
	}
	// Split, unlike Dir, leaves link/.. for the system to resolve.
	dirA, nameA := filepath.Split(linkTarget(a))
	dirB, nameB := filepath.Split(linkTarget(b))
	sameName := nameA == nameB || (runtime.GOOS != "linux" && strings.EqualFold(nameA, nameB))
	return sameName && sameExisting(dirA+".", dirB+".")
}

func sameExisting(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// linkTarget follows symbolic links, even to a file that does not exist yet.
func linkTarget(path string) string {
	const mostLinks = 40
	for range mostLinks {
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if dir, _ := filepath.Split(path); !filepath.IsAbs(target) {
			target = dir + target
		}
		path = target
	}
	return path
}
