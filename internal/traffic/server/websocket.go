package server

import (
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/coder/websocket"

	"stormwatch/model/observe"
)

func (s *Server) serveWebSocket(w http.ResponseWriter, r *http.Request) {
	if !strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		w.Header().Set("Upgrade", "websocket")
		http.Error(w, "this route is a WebSocket: SSE is at /flags/stream", http.StatusUpgradeRequired)
		return
	}
	sub, ok := s.subscribe(w, r, false)
	if !ok {
		return
	}
	defer sub.Release()
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{
		OriginPatterns: []string{"*"},
		OnPingReceived: func(context.Context, []byte) bool { return !sub.Held() },
	})
	if err != nil {
		return // Accept has answered
	}
	defer func() { _ = conn.CloseNow() }()
	go func() {
		discardMessages(conn)
		sub.Leave()
	}()

	err = s.follow(&sub, func(events []*event) error {
		for _, e := range events {
			// Not the stream's context: its end would close the socket before the cut could say how.
			ctx, cancel := context.WithTimeout(context.Background(), s.config.WriteTimeout)
			err := conn.Write(ctx, websocket.MessageText, e.message)
			cancel()
			if err != nil {
				return err
			}
		}
		return nil
	})
	switch {
	case err != nil || sub.Cut() == observe.DropReset:
		sub.Reset()
	case sub.Cut() == observe.DropClose:
		_ = conn.Close(websocket.StatusGoingAway, "")
	}
}

// discardMessages reads until the client leaves, which also answers its pings.
func discardMessages(conn *websocket.Conn) {
	for {
		_, message, err := conn.Reader(context.Background())
		if err == nil {
			_, err = io.Copy(io.Discard, message)
		}
		if err != nil {
			return
		}
	}
}
