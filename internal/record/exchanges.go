package record

import (
	"bytes"
	"fmt"
	"strconv"
	"time"
)

// Mix says which exchanges a trial of mixed traffic makes. Package mix has the dimensions and their values.
type Mix struct {
	// Seed draws the flows' ports and, with the trial's number, the order of the exchanges.
	Seed uint32 `json:"seed,omitempty"`
	// Only limits dimensions to some values, as in "protocol=tcp,udp length=full".
	Only string `json:"only,omitempty"`
	// Trigger is written likewise, and holds the values under suspicion. Every exchange has them, unless Contrast
	// is set: then some exchanges have them, and the others serve as controls.
	Trigger  string `json:"trigger,omitempty"`
	Contrast bool   `json:"contrast,omitempty"`
	// Spells is set if the fault comes and goes even under its trigger, so that a trial has to be long.
	Spells bool `json:"spells,omitempty"`
	// Counts is a lesser harm that the trial's Packets count as well. If empty, they count only outright failures.
	Counts Fate `json:"counts,omitempty"`
}

// Fate is what became of one exchange in one direction. It is one letter.
type Fate string

// The fates.
const (
	// NotMade is an exchange that was left out, or of which nothing is known.
	NotMade Fate = "-"
	Arrived Fate = "."
	// Late is a datagram that took some milliseconds longer than others.
	Late Fate = "t"
	// Resent is TCP that had arrived, but was sent again because no acknowledgement came in time.
	Resent Fate = "r"
	// SlowAck is TCP that was still unacknowledged when a datagram would have been Late. It stands in for that where
	// the peer takes no datagrams.
	SlowAck Fate = "a"

	// The rest are outright failures. Stuck is far later than Late.
	Stuck       Fate = "S"
	Lost        Fate = "L"
	Damaged     Fate = "D"
	Unconnected Fate = "C"
)

// An exchange is late after more than a host and its NIC take to wake up. It is stuck after more than the
// 40 ms for which Linux delays an acknowledgement.
const (
	LateAfter  = 5 * time.Millisecond
	StuckAfter = 70 * time.Millisecond
)

// Failed reports whether the fate is an outright failure, or the lesser harm that is asked about.
func (f Fate) Failed(or Fate) bool {
	return f == Stuck || f == Lost || f == Damaged || f == Unconnected || f == or
}

// Exchanges is the log of a trial of mixed traffic, by column. Each column has one entry for each exchange.
type Exchanges struct {
	Milliseconds Series   `json:"milliseconds"`
	Frames       Series   `json:"frames"`
	Columns      []Column `json:"dimensions"`
	// Sent and Received have the letter of a Fate for each exchange. Either is empty if that direction was not tried.
	Sent     string `json:"sent,omitempty"`
	Received string `json:"received,omitempty"`
}

// Fates gives Sent or Received.
func (e *Exchanges) Fates(direction Direction) string {
	if direction == Send {
		return e.Sent
	}
	return e.Received
}

// Column is the value of one dimension in each exchange.
type Column struct {
	Name   string   `json:"name"`
	Values []string `json:"values"`
	// Picks are places in Values, or -1 where the dimension does not apply.
	Picks Series `json:"picks"`
}

// At is an exchange's value. It is empty where the dimension does not apply, or the log is cut short.
func (c Column) At(i int) string {
	if i >= len(c.Picks) || c.Picks[i] < 0 || c.Picks[i] >= len(c.Values) {
		return ""
	}
	return c.Values[c.Picks[i]]
}

// Series is many whole numbers. It is stored as one string, since an indented array would take a line for each.
type Series []int

// MarshalText writes the numbers with spaces between them.
func (s Series) MarshalText() ([]byte, error) {
	var text []byte
	for _, n := range s {
		text = append(strconv.AppendInt(text, int64(n), 10), ' ')
	}
	return bytes.TrimSpace(text), nil
}

// UnmarshalText reads what MarshalText wrote.
func (s *Series) UnmarshalText(text []byte) error {
	*s = nil
	for field := range bytes.FieldsSeq(text) {
		n, err := strconv.Atoi(string(field))
		if err != nil {
			return fmt.Errorf("a series of numbers holds %q", field)
		}
		*s = append(*s, n)
	}
	return nil
}
