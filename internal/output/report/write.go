package report

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// File is where a report goes, in the format that its name asks for.
type File struct {
	path   string
	format func(w io.Writer, run, baseline *Run) error
}

// NewFile checks a report's name, and that its folder is there. It writes nothing, so call it before a
// run that would be lost to a typing error.
func NewFile(path string) (File, error) {
	f := File{path: path}
	switch strings.ToLower(filepath.Ext(path)) {
	case ".html", ".htm":
		f.format = HTML
	case ".md", ".markdown":
		f.format = Markdown
	default:
		return File{}, fmt.Errorf("cannot tell a format from the name %s: end it in .html or .md", path)
	}
	if folder, err := os.Stat(filepath.Dir(path)); err != nil || !folder.IsDir() {
		return File{}, fmt.Errorf("cannot write %s: there is no folder %s", path, filepath.Dir(path))
	}
	return f, nil
}

// Write writes the report, replacing any file of that name. The baseline may be nil.
func (f File) Write(run, baseline *Run) error {
	var whole bytes.Buffer
	if err := f.format(&whole, run, baseline); err != nil {
		return err
	}
	return os.WriteFile(f.path, whole.Bytes(), 0o666)
}
