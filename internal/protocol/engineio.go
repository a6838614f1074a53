package protocol

import (
	"bytes"
	"iter"
	"net/url"
	"strings"
)

// Engine.IO carries Socket.IO, over long-polling or a WebSocket. These are two of its packets.
const (
	EngineIOClose   = "1"
	EngineIOUpgrade = "5"
)

// EngineIORequest reads the URL of a request. The session is empty for a handshake.
func EngineIORequest(u *url.URL) (session string, polling, ok bool) {
	if !strings.Contains(u.RawQuery, "EIO=4") {
		return "", false, false
	}
	query := u.Query()
	return query.Get("sid"), query.Get("transport") == "polling", true
}

// EngineIOPackets splits the body of a poll.
func EngineIOPackets(payload []byte) iter.Seq[[]byte] {
	return bytes.SplitSeq(payload, []byte(recordEnd))
}

// EngineIOSession returns the id that the answer to a handshake gives, or "".
func EngineIOSession(payload []byte) string {
	handshake, opens := bytes.CutPrefix(payload, []byte("0"))
	if !opens {
		return ""
	}
	return strings.Clone(parse(handshake).Get("sid").Str)
}
