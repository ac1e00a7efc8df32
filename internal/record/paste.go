package record

// Paste holds what only pasted text yields. Its throughput tests are the
// run's Trials, whose Changes are all that the transcript had changed by then.
type Paste struct {
	Recognised []Recognised `json:"recognised,omitempty"`
	// Kernels lists every version that the text names; Host.Kernel is the best attested.
	Kernels []string `json:"kernels,omitempty"`
	// Readings are figures of traffic that was not a test: a socket in `ss`,
	// TCP's counters, a download. Step names the tool.
	Readings []Trial `json:"readings,omitempty"`
	Pings    []Ping  `json:"pings,omitempty"`
}

// Recognised is a stretch of pasted text in a known format.
type Recognised struct {
	Format string `json:"format"`
	Source
	LastLine int `json:"last_line"`
}

// Prose is the format of sentences that state a fact.
const Prose = "prose"

// Ping is the summary of one run of ping.
type Ping struct {
	Device  string   `json:"device,omitempty"`
	Changes Settings `json:"changes,omitempty"`
	Target  string   `json:"target,omitempty"`
	Size    int      `json:"packet_bytes,omitempty"` // with the IP header
	Sent    int      `json:"sent"`
	Lost    int      `json:"lost"`
	// MTU is the limit that a router or this host named in refusing the packets.
	MTU    int    `json:"refused_above_mtu,omitempty"`
	Source Source `json:"source,omitzero"`
}

// Fact names something known about a device: one of the constants, or the
// name of a setting or a counter.
type Fact string

// The facts that are neither settings nor counters.
const (
	FactDriver Fact = "driver"
	FactChip   Fact = "chip"
	FactSpeed  Fact = "speed"
	FactDuplex Fact = "duplex"
	FactModes  Fact = "link-modes"
	FactBus    Fact = "bus"
)
