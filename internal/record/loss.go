package record

// Plus adds the counts of another stream.
func (l Loss) Plus(other Loss) Loss {
	return Loss{l.Sent + other.Sent, l.Retransmitted + other.Retransmitted, l.Spurious + other.Spurious}
}

// Since is what was counted after an earlier reading of the same streams.
func (l Loss) Since(earlier Loss) Loss {
	again := max(0, l.Retransmitted-earlier.Retransmitted)
	// A duplicate is reported a round trip after the retransmission that made it.
	return Loss{max(again, l.Sent-earlier.Sent), again, min(again, max(0, l.Spurious-earlier.Spurious))}
}
