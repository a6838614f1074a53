package report

import (
	"embed"
	"html/template"
	"io"
	"sync"
)

//go:embed page.html content.html page.css page.md
var templates embed.FS

var htmlTemplates = sync.OnceValue(func() *template.Template {
	return template.Must(template.ParseFS(templates, "page.html", "content.html", "page.css"))
})

// HTML writes a run as one page that needs no network and runs no script. With a baseline, it compares the two.
func HTML(w io.Writer, run, baseline *Run) error {
	return htmlTemplates().Execute(w, compose(run, baseline))
}
