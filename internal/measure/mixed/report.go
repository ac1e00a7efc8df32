package mixed

import (
	"slices"

	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/record/mix"
)

// Report is what one end knows. Each string has the letter of a record.Fate for each step.
type Report struct {
	// Sent has the fates of TCP and of new connections. Of UDP it says only whether it left.
	Sent string `json:"sent"`
	// Received has the fates of the other end's UDP, should that have left, and of its SYNs, should it have failed to
	// connect.
	Received string `json:"received"`
}

// Fates joins what a sender and its receiver know. A report that does not fit the steps says nothing.
// A connection that was not made is the loss of whichever end's packet did not arrive.
func Fates(steps []mix.Step, sender, receiver Report) string {
	known := []record.Fate{
		record.Arrived, record.Late, record.Resent, record.SlowAck,
		record.Stuck, record.Lost, record.Damaged, record.Unconnected,
	}
	letter := func(report string, i int) record.Fate {
		if len(report) != len(steps) || !slices.Contains(known, record.Fate(report[i:i+1])) {
			return record.NotMade
		}
		return record.Fate(report[i : i+1])
	}
	fates := make([]record.Fate, len(steps))
	for i, s := range steps {
		switch fates[i] = letter(sender.Sent, i); {
		case s.Protocol == mix.UDP && fates[i] == record.Arrived:
			fates[i] = letter(receiver.Received, i)
		case s.Protocol != mix.SYN:
		case fates[i] == record.Unconnected && letter(receiver.Received, i) == record.Arrived:
			fates[i] = record.Arrived
		// The sender is the server, and its part is the answer.
		case letter(sender.Received, i) == record.Arrived,
			letter(sender.Received, i) == record.Lost && letter(receiver.Sent, i) == record.Arrived:
			fates[i] = letter(receiver.Sent, i)
		}
	}
	return spell(fates)
}

// WithoutFilteredGroups takes back the losses of multicast, or of broadcast, if not one such frame arrived.
// Firewalls and clouds drop them all, and that is no fault.
func WithoutFilteredGroups(steps []mix.Step, fates string) string {
	letters, passes := []byte(fates), map[mix.Destination]bool{mix.Unicast: true}
	for i, s := range steps {
		fate := record.Fate(fates[i : i+1])
		passes[s.To] = passes[s.To] || fate != record.Lost && fate != record.NotMade
	}
	for i, s := range steps {
		if !passes[s.To] {
			letters[i] = record.NotMade[0]
		}
	}
	return string(letters)
}

func spell(fates []record.Fate) string {
	var text []byte
	for _, f := range fates {
		text = append(text, f...)
	}
	return string(text)
}
