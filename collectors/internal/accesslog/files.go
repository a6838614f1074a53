package accesslog

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// StandardInput is the path that stands for it.
const StandardInput = "-"

// rotation is what logrotate and Docker add to the name of a file that is no longer written to.
var rotation = regexp.MustCompile(`^[.-]\d[\d._-]*(\.gz)?$`)

// input is one file or pipe of a log.
type input struct {
	path string
	// pipe is set for what can be read only once, and rotated for a file that will get no more lines.
	pipe, rotated bool
	tally
}

func (in *input) name() string {
	if in.path == StandardInput {
		return "standard input"
	}
	return filepath.Base(in.path)
}

func (in *input) open() (*os.File, error) {
	if in.path == StandardInput {
		return os.Stdin, nil
	}
	return os.Open(in.path)
}

// findInputs expands patterns, and lists each file once however often it is named.
func findInputs(patterns []string) (inputs []*input, err error) {
	var found []fs.FileInfo
	for _, path := range expand(patterns) {
		stat := func() (fs.FileInfo, error) { return os.Stat(path) }
		if path == StandardInput {
			stat = os.Stdin.Stat
		}
		info, err := stat()
		switch {
		case err != nil:
			return nil, wrap(path, err)
		case info.IsDir():
			return nil, wrap(path, fmt.Errorf("it is a folder: name its files, as in --access-log '%s'", filepath.Join(path, "access.log*")))
		case !slices.ContainsFunc(found, func(other fs.FileInfo) bool { return os.SameFile(info, other) }):
			found, inputs = append(found, info), append(inputs, &input{path: path, pipe: path == StandardInput || !info.Mode().IsRegular()})
		}
	}
	for _, in := range inputs {
		in.rotated = len(inputs) > 1 && !in.pipe && strings.HasSuffix(in.path, ".gz") || slices.ContainsFunc(inputs, func(other *input) bool {
			suffix, is := strings.CutPrefix(in.path, other.path)
			return is && rotation.MatchString(suffix)
		})
	}
	return inputs, nil
}

// expand keeps a pattern that is a file's own name or matches nothing, so that an error can name it.
func expand(patterns []string) (paths []string) {
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(pattern) // a bad pattern matches nothing
		if _, err := os.Stat(pattern); err == nil || len(matches) == 0 {
			matches = []string{pattern}
		}
		paths = append(paths, matches...)
	}
	return paths
}

func wrap(path string, err error) error {
	return fmt.Errorf("--access-log %s: %w", path, withoutPath(err))
}

func withoutPath(err error) error {
	if pathError, is := errors.AsType[*fs.PathError](err); is {
		return pathError.Err
	}
	return err
}
