package verdict

import "github.com/nicsleuth/nicsleuth/internal/record"

// Seen is the inventory of a run without traffic of its own.
type Seen struct {
	Kernel string `json:"kernel,omitempty"`
	// OtherKernels are further versions that pasted text names.
	OtherKernels []string            `json:"other_kernels,omitempty"`
	NICs         []NIC               `json:"nics"`
	Recognised   []record.Recognised `json:"recognised,omitempty"`
	Unread       []string            `json:"unread,omitempty"`
}

// NIC is a device, with what its counters and log lines come to.
type NIC struct {
	record.Device
	// BusAllows is the payload rate that its PCIe or USB link can carry.
	BusAllows record.Rate `json:"bus_bits_per_second,omitempty"`
	Tallies   []Tally     `json:"tallies,omitempty"`
}

// Tally is one kind of error or event, whatever the driver calls its counter.
type Tally struct {
	Title   string `json:"title"`
	Counter string `json:"counter,omitempty"` // empty if counted in the kernel log
	Total   uint64 `json:"total"`
	// Rise is the change between two readings, and PerSecond its rate.
	Rise      *uint64  `json:"rise,omitempty"`
	PerSecond *float64 `json:"per_second,omitempty"`
}
