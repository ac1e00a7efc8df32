package record

// Counted is the loss that a transfer is judged by: that of the measured
// window, unless the connection had all but stopped by then.
func (t Transfer) Counted() *Loss {
	if t.WholeLoss != nil && (t.Loss == nil || t.Outcome == Stalled || t.Loss.Sent < Bytes(100*t.MSS)) {
		return t.WholeLoss
	}
	return t.Loss
}
