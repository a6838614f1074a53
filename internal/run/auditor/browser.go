package auditor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
)

// BrowserVariable names the program to use for a page, if it is not the Chromium or Chrome on the PATH.
const BrowserVariable = "CHROME_BIN"

var (
	browserNames = []string{
		"chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
	}
	browserFlags = []string{
		"--headless", "--remote-debugging-pipe", "--no-startup-window", "--disable-gpu", "--disable-quic", "--no-first-run", "--mute-audio",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-extensions", "--disable-breakpad",
		"--disable-dev-shm-usage", "--password-store=basic", "--use-mock-keychain",
		// The browser's own requests go to a proxy that is never looked up. A page's context is told to go direct.
		"--proxy-server=http://nowhere.invalid", "--host-resolver-rules=MAP nowhere.invalid ~NOTFOUND",
		// Each context would also start renderers for a toolbar that nobody sees, at three times the cost of the page.
		"--disable-features=SpareRendererForSitePerProcess,WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,InitialWebUI,WebUIReloadButton,PreloadTopChromeWebUI",
		// Every copy must keep time as a tab in front does.
		"--disable-background-timer-throttling", "--disable-renderer-backgrounding", "--disable-backgrounding-occluded-windows",
	}
)

// browser is one headless Chromium, which runs all the copies of a page.
type browser struct {
	*devTools
	process *process
	pipes   []*os.File
}

func findBrowser() (string, error) {
	if runtime.GOOS == "windows" {
		return "", errors.New("--browser does not work on Windows: leave it out, and point a browser at the URL that is printed")
	}
	if named := os.Getenv(BrowserVariable); named != "" {
		return named, nil
	}
	for _, name := range browserNames {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("--browser needs Chromium or Chrome: install one, or put its path in $%s", BrowserVariable)
}

// startBrowser keeps its profile in folder.
func (a *auditor) startBrowser(ctx context.Context, folder string) (*browser, error) {
	program, err := findBrowser()
	if err != nil {
		return nil, &UsageError{err}
	}
	command := append([]string{program, "--user-data-dir=" + filepath.Join(folder, "browser")}, browserFlags...)
	if os.Geteuid() == 0 {
		command = append(command, "--no-sandbox") // it does not start as root otherwise
	}
	if a.authority != nil {
		command = append(command, "--ignore-certificate-errors-spki-list="+a.authority.keyHash)
	}
	theirInput, to, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirInput.Close()
	from, theirOutput, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, to.Close())
	}
	b := &browser{pipes: []*os.File{to, from}, devTools: newDevTools(to, from)}
	// Whatever it writes outside its profile is removed with the folder too.
	environment := append(os.Environ(), "XDG_CONFIG_HOME="+folder, "XDG_CACHE_HOME="+folder)
	b.process, err = startProcess(command, environment, theirInput, theirOutput)
	if _ = theirOutput.Close(); err != nil {
		b.close()
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 3*a.StartTimeout)
	defer cancel()
	if _, err := b.call(ctx, "", "Browser.getVersion", nil); err != nil {
		b.close()
		return nil, fmt.Errorf("%w%s", err, b.process.lastWords(a.secrets))
	}
	return b, nil
}

func (b *browser) close() {
	for _, pipe := range b.pipes {
		_ = pipe.Close() // at which it exits
	}
	if b.process != nil {
		select {
		case <-b.process.done:
		case <-time.After(2 * termGrace): // killed, it leaves a folder of its own behind
		}
		b.process.stop(false)
	}
}

// tab is one run of the page. Its context has its own cookies, storage, cache and connections.
type tab struct {
	output
	browser          *browser
	context, session string
	crashed          chan struct{}
	crash            func()
}

// openTab loads the page for a copy, which finds the stream's URL in a global variable.
func (b *browser) openTab(ctx context.Context, f *front, number int) (*tab, error) {
	t := &tab{browser: b, crashed: make(chan struct{})}
	t.crash = sync.OnceFunc(func() { close(t.crashed) })
	var err error
	call := func(session, method string, with params) (result gjson.Result) {
		if err == nil {
			result, err = b.call(ctx, session, method, with)
		}
		return result
	}
	t.context = call("", "Target.createBrowserContext", params{"proxyServer": "direct://"}).Get("browserContextId").Str
	address := f.page.urlAt(f.origin)
	if f.page.files != nil {
		call("", "Storage.setCookies", params{"browserContextId": t.context, "cookies": []params{{"name": pageCookie, "value": f.page.key, "url": f.origin}}})
	}
	target := call("", "Target.createTarget", params{"url": "about:blank", "browserContextId": t.context}).Get("targetId").Str
	t.session = call("", "Target.attachToTarget", params{"targetId": target, "flatten": true}).Get("sessionId").Str
	if err == nil {
		b.listen(t.session, t.hear)
	}
	for _, domain := range []string{"Page", "Runtime", "Log"} {
		call(t.session, domain+".enable", nil)
	}
	call(t.session, "Page.addScriptToEvaluateOnNewDocument", params{
		"source": fmt.Sprintf("globalThis.%s = %q; globalThis.%s = %d;", URLVariable, f.url, CopyVariable, number),
	})
	if failure := call(t.session, "Page.navigate", params{"url": address}).Get("errorText").Str; failure != "" {
		err = fmt.Errorf("the browser could not load the page: %s", failure)
	}
	if err != nil {
		t.stop(false)
		return nil, err
	}
	return t, nil
}

// hear keeps what the page's console would show.
func (t *tab) hear(method string, event gjson.Result) {
	switch method {
	case "Runtime.consoleAPICalled":
		var words []string
		for _, argument := range event.Get("args").Array() {
			words = append(words, cmp.Or(argument.Get("value").String(), argument.Get("description").Str))
		}
		fmt.Fprintln(t, strings.Join(words, " "))
	case "Runtime.exceptionThrown":
		fmt.Fprintln(t, cmp.Or(event.Get("exceptionDetails.exception.description").Str, event.Get("exceptionDetails.text").Str))
	case "Log.entryAdded":
		if address, _, _ := strings.Cut(event.Get("entry.url").Str, "?"); !strings.HasSuffix(address, "/favicon.ico") {
			fmt.Fprintln(t, event.Get("entry.text").Str, address)
		}
	case "Inspector.targetCrashed":
		t.crash()
	}
}

func (t *tab) ended() <-chan struct{} { return t.crashed }
func (*tab) status() string           { return "its tab crashed" }

func (t *tab) stop(bool) bool {
	ctx, cancel := context.WithTimeout(context.Background(), 5*termGrace)
	defer cancel()
	t.browser.listen(t.session, nil)
	_, _ = t.browser.call(ctx, "", "Target.disposeBrowserContext", params{"browserContextId": t.context}) // or it ends with the browser
	return true
}
