package report

import (
	"embed"
	"html/template"
	"io"
)

//go:embed page.html page.css page.md
var templates embed.FS

// HTML writes a run as one page that needs no network and runs no script. With a baseline, it compares the two.
func HTML(w io.Writer, run, baseline *Run) error {
	t, err := template.ParseFS(templates, "page.html", "page.css")
	if err != nil {
		return err
	}
	return t.Execute(w, compose(run, baseline))
}
