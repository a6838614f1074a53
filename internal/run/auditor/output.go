package auditor

import (
	"bytes"
	"sync"

	"stormwatch/internal/protocol"
	"stormwatch/internal/run/secret"
)

// output keeps the end of what a client has printed.
type output struct {
	mu   sync.Mutex
	text []byte
	// cut is set once the start has been dropped.
	cut bool
}

func (o *output) Write(text []byte) (int, error) {
	const keep = 16 << 10
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.text = append(o.text, text...); len(o.text) > 2*keep {
		o.text, o.cut = append(o.text[:0], o.text[len(o.text)-keep:]...), true
	}
	return len(text), nil
}

// lastWords returns the last lines, to end an error with. The secrets, and anything like a token, are masked.
func (o *output) lastWords(secrets secret.Values) (words string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	text := o.text
	if o.cut {
		_, text, _ = bytes.Cut(text, []byte("\n")) // half a secret would not be recognised
	}
	for _, line := range secrets.LastLines(string(text)) {
		words += "\n| " + protocol.Redact(line)
	}
	return words
}
