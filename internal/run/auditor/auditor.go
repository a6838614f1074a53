// Package auditor plays an audit's script on real sockets. Each copy of the client gets a port of its
// own, with a small proxy behind it that gives each attempt the answer that the script asks for.
package auditor

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"stormwatch/internal/judge/audit"
	"stormwatch/internal/protocol"
	"stormwatch/internal/run/secret"
	"stormwatch/model"
)

// The variables that a command finds in its environment.
const (
	URLVariable  = "STORMWATCH_URL"
	CopyVariable = "STORMWATCH_COPY"
)

// Config is an audit's settings.
type Config struct {
	// Command starts the client, or Page is loaded in a browser. With neither there is a single copy, which a person starts.
	Command []string
	Page    *Page
	// Only names the checks that are wanted, if not all are.
	Only   []string
	Copies int
	// Time is the longest that the audit takes, and StartTimeout how long a process gets to make its first attempt.
	Time, StartTimeout time.Duration

	// Upstream is nil for the reference server, whose URL is ws:// if WebSocket is set.
	Upstream  *url.URL
	WebSocket bool
	RootCAs   *x509.CertPool
	// Protocol is nil to recognise it.
	Protocol *protocol.Protocol
	// Listen is the address of a single copy. Several need port 0.
	Listen string
	// TLS serves the client with a certificate that is made for this audit.
	TLS bool

	// Say takes a line for the user, and Progress is called every second. Both must be safe for concurrent use.
	Say      func(string)
	Progress func(Progress)
}

// Progress is how far an audit has come.
type Progress struct {
	Elapsed     time.Duration
	Done, Tasks int
	// Playing lists the situations under way, each once.
	Playing []audit.Situation
}

// auditor is what the copies share.
type auditor struct {
	Config
	// began is set before any copy but the first runs.
	began time.Time
	// proven is closed once a stream has been live, so that a command or server that cannot work fails once and fast.
	proven  chan struct{}
	proving sync.Once
	known   atomic.Pointer[traits]
	// authority is nil without TLS, and browser without a page.
	authority *authority
	browser   *browser
	secrets   secret.Values
	// starting keeps the cost of starting processes from delaying the attempts of the others.
	starting chan struct{}
	// lagging is set while the machine is short of CPU.
	lagging, ignoresTerm atomic.Bool

	mu      sync.Mutex
	queue   []audit.Task
	tasks   int
	playing []audit.Situation
	trials  []audit.Trial
	spoiled []error
}

// traits are those that the first stream has shown.
type traits struct {
	audit.Traits
	// spoken is the protocol in which the client can be told that the server is busy.
	spoken *protocol.Protocol
}

// Run audits a client. When it returns, every process that it started has ended.
func Run(ctx context.Context, config Config) (*audit.Result, error) {
	if !config.startsClient() {
		config.Copies = 1
	}
	a := &auditor{Config: config, began: time.Now(), proven: make(chan struct{}), starting: make(chan struct{}, 2)}
	a.known.Store(&traits{})
	a.queue = audit.Script(config.Time, config.Copies, config.Only)
	a.tasks = len(a.queue)
	a.secrets = slices.Concat(secret.InEnvironment(), secret.InText(strings.Join(config.Command, " ")))
	if config.Upstream != nil {
		a.secrets = append(a.secrets, secret.InText(config.Upstream.RawQuery)...)
	}
	cleanUp, err := a.prepare(ctx)
	defer cleanUp()
	if err != nil {
		return nil, err
	}

	watching, stopWatching := context.WithCancel(ctx)
	blur := make(chan time.Duration, 1)
	go func() { blur <- a.watch(watching) }()
	copies, playing := errgroup.WithContext(ctx)
	for number := range config.Copies {
		copies.Go(func() error { return a.runCopy(playing, number+1) })
	}
	err = copies.Wait()
	stopWatching()
	late := <-blur
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, masked{err, a.secrets}
	}
	if len(a.spoiled) > 0 {
		a.Say(fmt.Sprintf("%s ended early, the first because %v", model.CountOf(len(a.spoiled), "trial"), masked{a.spoiled[0], a.secrets}))
	}
	if late > audit.BusyFrom {
		a.Say(fmt.Sprintf("this machine is busy: times may be late by %s, so less is learned", late.Round(time.Millisecond)))
	}
	return audit.Infer(a.trials, a.known.Load().Traits, late), nil
}

func (c *Config) startsClient() bool { return len(c.Command) > 0 || c.Page != nil }

// prepare makes the certificate and starts the browser, if they are wanted.
func (a *auditor) prepare(ctx context.Context) (cleanUp func(), err error) {
	if !a.TLS && a.Page == nil {
		return func() {}, nil
	}
	folder, err := os.MkdirTemp("", "stormwatch-audit-")
	if err == nil && a.TLS {
		a.authority, err = newAuthority(folder, a.Listen)
	}
	if err == nil && a.Page != nil {
		a.browser, err = a.startBrowser(ctx, folder)
	}
	return func() {
		if a.browser != nil {
			a.browser.close()
		}
		_ = os.RemoveAll(folder) // it holds no key
	}, err
}

// masked is an error whose text may repeat a secret, as a server's refusal can.
type masked struct {
	error
	secrets secret.Values
}

func (m masked) Error() string { return m.secrets.Mask(m.error.Error()) }
func (m masked) Unwrap() error { return m.error }

func (a *auditor) prove(t traits) {
	a.proving.Do(func() {
		a.known.Store(&t)
		close(a.proven)
	})
}

func (a *auditor) isProven() bool { return isClosed(a.proven) }

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (a *auditor) runCopy(ctx context.Context, number int) error {
	if number > 1 {
		select {
		case <-a.proven:
		case <-ctx.Done():
			return nil
		}
	}
	c, err := a.newCopy(ctx, number)
	if err != nil {
		return err
	}
	defer c.close()
	for ctx.Err() == nil && c.Now() < a.Time {
		task, ok := a.take()
		if !ok {
			break
		}
		trials, err := task.Play(c, a.Time)
		switch {
		case !a.isProven():
			return cmp.Or(err, errors.New("the time ran out before the client had its first stream: raise --time"))
		case !c.connected && errors.Is(err, errExited):
			return fmt.Errorf("%w\nThe first copy did connect. If copies cannot run side by side, as on one port, tell them apart by $%s, or use --copies 1", err, CopyVariable)
		}
		a.record(task, trials, err)
	}
	return nil
}

func (a *auditor) take() (task audit.Task, ok bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.queue) == 0 {
		return task, false
	}
	task, a.queue = a.queue[0], a.queue[1:]
	a.playing = append(a.playing, task.Situation)
	return task, true
}

func (a *auditor) record(task audit.Task, trials []audit.Trial, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	at := slices.Index(a.playing, task.Situation)
	a.playing, a.trials = slices.Delete(a.playing, at, at+1), append(a.trials, trials...)
	if err != nil {
		a.spoiled = append(a.spoiled, err)
	}
}

// watch reports progress, and returns how late the machine may have made an attempt. It times its own
// sleeps; a client needs several turns on a core to come back, so it is several times as late.
func (a *auditor) watch(ctx context.Context) time.Duration {
	const nap, turns = 25 * time.Millisecond, 5
	select {
	case <-a.proven:
	case <-ctx.Done():
	}
	late := []time.Duration{0}
	for reported := time.Duration(0); ctx.Err() == nil; {
		before := time.Now()
		time.Sleep(nap)
		late = append(late, time.Since(before)-nap)
		if elapsed := time.Since(a.began).Truncate(time.Second); elapsed > reported {
			reported = elapsed
			a.lagging.Store(slices.Max(late[max(len(late)-int(time.Second/nap), 0):]) > 3*time.Millisecond)
			a.Progress(a.progress(elapsed))
		}
	}
	slices.Sort(late)
	return audit.LeastBlur + turns*late[len(late)*95/100]
}

func (a *auditor) progress(elapsed time.Duration) Progress {
	a.mu.Lock()
	defer a.mu.Unlock()
	p := Progress{Elapsed: elapsed, Tasks: a.tasks, Done: a.tasks - len(a.queue) - len(a.playing)}
	for _, situation := range slices.Backward(a.playing) {
		if !slices.Contains(p.Playing, situation) {
			p.Playing = append(p.Playing, situation)
		}
	}
	return p
}
