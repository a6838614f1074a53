package server

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"time"

	"stormwatch/internal/protocol/flagset"
	"stormwatch/internal/protocol/sse"
	"stormwatch/internal/traffic/fault"
	"stormwatch/model/observe"
)

// unflushed keeps small events in the compressor, as middleware does that waits for its buffer to fill.
type unflushed struct{ *gzip.Writer }

func (u unflushed) Write(event []byte) (int, error) {
	n, err := u.Writer.Write(event)
	if err == nil && bytes.HasPrefix(event, []byte("event: "+flagset.EventSnapshot)) {
		err = u.Flush()
	}
	return n, err
}

func (s *Server) serveSSE(w http.ResponseWriter, r *http.Request) {
	sub, ok := s.subscribe(w, r, true)
	if !ok {
		return
	}
	defer sub.Release()
	header := w.Header()
	header.Set("Content-Type", sse.ContentType)
	header.Set("Cache-Control", "no-store")
	header.Set("X-Accel-Buffering", "no")
	if r.ProtoMajor == 1 {
		header.Set("Connection", "close")
	}

	var body io.Writer = w
	if s.config.broken(DefenceFlush) {
		header.Set("Content-Encoding", "gzip")
		compressor, _ := gzip.NewWriterLevel(w, gzip.HuffmanOnly) // the level is valid, and takes the least memory
		defer compressor.Close()
		body = unflushed{compressor}
	}
	response := http.NewResponseController(w)
	send := func(events []*event) error {
		// Under HTTP/2 a deadline that is left set fires on an idle stream too.
		defer func() { _ = response.SetWriteDeadline(time.Time{}) }()
		for _, e := range events {
			_ = response.SetWriteDeadline(time.Now().Add(s.config.WriteTimeout))
			if _, err := body.Write(e.sse); err != nil {
				return err
			}
		}
		return response.Flush()
	}

	// The comment tells this from a shed with retry:, even for a client that has missed nothing.
	opening := sse.AppendComment(nil, "stream open")
	if hint := s.config.Hint(); hint > 0 {
		opening = sse.AppendRetry(opening, hint)
	}
	err := send([]*event{{sse: opening}})
	if err == nil {
		err = s.follow(&sub, send)
	}
	if err != nil || sub.Cut() == observe.DropReset {
		fault.Abort(r)
	}
}
