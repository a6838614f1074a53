package server

import (
	"net/http"
	"time"

	"stormwatch/internal/protocol/sse"
	"stormwatch/internal/traffic/fault"
	"stormwatch/model/observe"
)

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

	response := http.NewResponseController(w)
	send := func(events []*event) error {
		// Under HTTP/2 a deadline that is left set fires on an idle stream too.
		defer func() { _ = response.SetWriteDeadline(time.Time{}) }()
		for _, e := range events {
			_ = response.SetWriteDeadline(time.Now().Add(s.config.WriteTimeout))
			if _, err := w.Write(e.sse); err != nil {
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
