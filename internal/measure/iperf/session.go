package iperf

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"net"
	"net/netip"
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/measure/sock"
	"github.com/nicsleuth/nicsleuth/internal/record"
)

// Extended is our own state. A client that sets Params.Extensions gets it from
// our server, ahead of CreateStreams; iperf3 and our first release ignore that
// key. If Params.Session is set too, no test follows: the control connection
// carries Orders instead, and each gets one Reply, in turn.
const Extended State = 'n'

// Op names what an Order asks for. A server answers one that it does not know with Reply.Unknown.
type Op string

// The orders.
const (
	// OpenTCP waits for a connection that begins with the session's cookie. Its result is a Channel.
	OpenTCP Op = "open-tcp"
	// OpenUDP waits for the cookie's Hello, from the control connection's address. Its result is a Channel.
	OpenUDP Op = "open-udp"
	// Close takes a Channel.
	Close Op = "close"
	// Give sends a Batch, and Take receives one. The result of either is an Outcome.
	Give Op = "give"
	Take Op = "take"
	// Echo takes a Channel of TCP. The server then sends back whatever comes on it.
	Echo Op = "echo"
	// LinkLocal asks for the server's IPv6 address on the link that it shares with the client. Its result is an Address.
	LinkLocal Op = "link-local"
	// StartMixed takes a Schedule, and is answered as the server begins to follow it.
	StartMixed Op = "start-mixed"
	// FinishMixed is answered once the server has sent its part, with what it saw: a mixed.Report.
	FinishMixed Op = "finish-mixed"
)

// Order is one request in a session.
type Order struct {
	Op   Op              `json:"op"`
	Args json.RawMessage `json:"args,omitempty"`
}

// Reply answers an Order. The session goes on after an error.
type Reply struct {
	Result  json.RawMessage `json:"result,omitempty"`
	Error   string          `json:"error,omitempty"`
	Unknown bool            `json:"unknown,omitempty"`
}

// Channel names one of a session's data connections or UDP flows.
type Channel struct {
	ID int `json:"channel"`
}

// Address is not valid if the server has none.
type Address struct {
	IP netip.Addr `json:"ip"`
}

// Opening is what OpenTCP and OpenUDP take.
type Opening struct {
	Within record.Seconds `json:"within"`
}

// Batch is some cases on a channel, one after the other in the pattern package's payload.
type Batch struct {
	Channel
	Cases string       `json:"cases"`
	From  record.Bytes `json:"from"`
	// Patience is how long, beyond the round trip, a case may take before it counts as lost.
	Patience record.Seconds `json:"patience"`
	// Grace is how much longer TCP may take to show that a case was only late, and that any copy was needless.
	Grace record.Seconds `json:"grace,omitempty"`
	// Together lets TCP have several cases in flight.
	Together bool `json:"together,omitempty"`
}

// Schedule is mixed traffic. Its Channel is the one for UDP, if any.
type Schedule struct {
	Channel
	// Flows is how many connections the client has opened. Each begins with the cookie, and a byte that is its place.
	Flows int `json:"flows"`
	Opening
	// Steps are as mixed.Pack writes them.
	Steps       []byte      `json:"steps"`
	Rate        record.Rate `json:"rate"`
	Datagram    int         `json:"datagram_bytes"`
	ServerSends bool        `json:"server_sends,omitempty"`
}

// Outcome is what one end saw of a Batch. It names cases by their place in it.
type Outcome struct {
	// Done counts the cases that TCP got through without sending anything again.
	Done      int              `json:"done,omitempty"`
	Lost      []int            `json:"lost,omitempty"`
	Damaged   []int            `json:"damaged,omitempty"`
	Integrity record.Integrity `json:"integrity"`
}

// WritePadded sends an order or a reply in segments that are all of one length. A link that
// loses every frame of some length would otherwise stop the very session that tests for it.
func WritePadded[T Order | Reply](conn *net.TCPConn, message T) error {
	text, err := json.Marshal(message)
	if err != nil {
		return err
	}
	info, err := sock.ReadInfo(conn)
	if err != nil {
		return err
	}
	const lengthField = 4
	segment := max(int(info.Snd_mss), 1)
	text = append(text, bytes.Repeat([]byte{' '}, segment-1-(lengthField+len(text)-1)%segment)...)
	for piece := range slices.Chunk(append(binary.BigEndian.AppendUint32(nil, uint32(len(text))), text...), segment) {
		if err := sock.WriteAlone(conn, piece); err != nil {
			return err
		}
	}
	return nil
}
