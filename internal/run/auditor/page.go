package auditor

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const (
	pageCookie = "stormwatch_audit"
	// scriptPage is the name of the page that is made for a script.
	scriptPage = "stormwatch-audit.html"
)

// Page is what a browser is to load: a URL, or a file with the folder that it is in.
type Page struct {
	address string
	files   fs.FS
	// name is the file's, and key the cookie without which no file is served, since any local user can reach the port.
	name, key string
}

// FindPage takes a URL, or the path of an HTML file or a script.
func FindPage(pathOrURL string) (*Page, error) {
	if address, err := url.Parse(pathOrURL); err == nil && (address.Scheme == "http" || address.Scheme == "https") {
		return &Page{address: pathOrURL}, nil
	}
	file, err := filepath.EvalSymlinks(pathOrURL)
	if err != nil {
		return nil, fmt.Errorf("%q cannot be found: give an .html file, a .js file, or a URL that starts with http", pathOrURL)
	}
	if !slices.Contains([]string{".html", ".htm", ".js", ".mjs"}, strings.ToLower(filepath.Ext(file))) {
		return nil, errors.New("give an .html file, a .js file that a browser can run as it is, or a URL")
	}
	return &Page{files: os.DirFS(filepath.Dir(file)), name: filepath.Base(file), key: rand.Text()}, nil
}

func (p *Page) isScript() bool { return strings.HasSuffix(strings.ToLower(p.name), "js") }

// urlAt returns the page's URL. A file comes from the stream's own origin, so the server needs no CORS.
func (p *Page) urlAt(origin string) string {
	switch {
	case p.files == nil:
		return p.address
	case p.isScript():
		return origin + "/" + scriptPage
	}
	return origin + "/" + url.PathEscape(p.name)
}

// answer returns the file that a request asks for, or nil if the request is for the server.
func (p *Page) answer(request *http.Request) *http.Response {
	if p == nil || p.files == nil || request == nil || request.Method != http.MethodGet {
		return nil
	}
	if cookie, err := request.Cookie(pageCookie); err != nil || cookie.Value != p.key {
		return nil
	}
	name := strings.TrimPrefix(request.URL.Path, "/")
	content, err := fs.ReadFile(p.files, name)
	switch {
	case name == scriptPage:
		content = fmt.Appendf(nil, `<!doctype html><link rel="icon" href="data:,"><body><script type="module" src="/%s"></script>`, url.PathEscape(p.name))
	case err != nil && name != "favicon.ico":
		return nil
	}
	header := http.Header{"Content-Type": {cmp.Or(mime.TypeByExtension(path.Ext(name)), "application/octet-stream")}}
	return &http.Response{StatusCode: http.StatusOK, Header: header, ContentLength: int64(len(content)), Body: io.NopCloser(bytes.NewReader(content))}
}
