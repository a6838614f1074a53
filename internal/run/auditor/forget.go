package auditor

import (
	"bytes"
	"strings"

	"stormwatch/internal/protocol"
)

// amnesia edits what a server sends, so that it seems to have lost the client's session. The server's own state is untouched.
type amnesia struct {
	// read counts the bytes of MQTT's CONNACK that have passed, and flagsAt is where its flags are, once that is known.
	read, flagsAt int
}

// edit changes the server's next bytes in place.
func (a *amnesia) edit(spoken *protocol.Protocol, data []byte) {
	switch {
	case a == nil || spoken == nil:
	case spoken == protocol.SocketIO:
		spoilRecoveryID(data)
	case strings.HasPrefix(spoken.Name, "mqtt"):
		a.clearSessionPresent(data)
	}
}

// spoilRecoveryID makes the client present an id that the server does not know when it next connects.
func spoilRecoveryID(data []byte) {
	if _, id, found := bytes.Cut(data, []byte(`"pid":"`)); found && len(id) > 0 && bytes.Contains(data, []byte(`{"sid":"`)) {
		id[0] = '~'
	}
}

// clearSessionPresent reads the broker's first packet: its type, a length of one or more bytes, and then the flags.
func (a *amnesia) clearSessionPresent(data []byte) {
	const connAck, sessionPresent, lengthGoesOn = 0x20, 0x01, 0x80
	for i := 0; i < len(data) && (a.flagsAt == 0 || a.read <= a.flagsAt); i, a.read = i+1, a.read+1 {
		switch {
		case a.read == 0 && data[i] != connAck:
			a.flagsAt = -1
		case a.read == 0:
		case a.read == a.flagsAt:
			data[i] &^= sessionPresent
		case data[i]&lengthGoesOn == 0:
			a.flagsAt = a.read + 1
		}
	}
}
