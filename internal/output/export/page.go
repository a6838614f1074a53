package export

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"net/http"
	"sync"

	"stormwatch/internal/output/report"
	"stormwatch/model/view"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed refresh.js
	refreshScript string

	pageTemplate = sync.OnceValue(func() *template.Template { return template.Must(template.New("page").Parse(pageSource)) })
)

// contentPolicy lets the page run its own script and ask for itself, and nothing else.
var contentPolicy = func() string {
	sum := sha256.Sum256([]byte(refreshScript))
	return "default-src 'none'; style-src 'unsafe-inline'; connect-src 'self'; script-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}()

// pageCache draws a snapshot's charts once, however many people have the page open.
type pageCache struct {
	mu   sync.Mutex
	of   *view.Snapshot
	html []byte
}

func (c *pageCache) render(s *view.Snapshot) ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.of == s {
		return c.html, nil
	}
	status, err := report.NewStatus(s)
	if err != nil {
		return nil, err
	}
	var page bytes.Buffer
	if err := pageTemplate().Execute(&page, struct {
		report.Status
		Script template.JS
	}{status, template.JS(refreshScript)}); err != nil {
		return nil, err
	}
	c.of, c.html = s, page.Bytes()
	return c.html, nil
}

func (h *Handler) servePage(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Security-Policy", contentPolicy)
	page, err := h.page.render(h.current())
	respond(w, "text/html; charset=utf-8", page, err)
}
