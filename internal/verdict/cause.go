package verdict

// Cause is a kind of fault.
type Cause string

// Causes in the NIC, its driver or its link.
const (
	TSO           Cause = "tso"
	GSOSize       Cause = "gso-size"
	TxChecksum    Cause = "tx-checksum"
	ScatterGather Cause = "scatter-gather"
	GSO           Cause = "gso"
	GRO           Cause = "gro"
	RxChecksum    Cause = "rx-checksum"
	VLANOffload   Cause = "vlan-offload"
	DMABurst      Cause = "dma-burst"
	TxRing        Cause = "tx-ring"
	RxRing        Cause = "rx-ring"
	Coalescing    Cause = "coalescing"
	EEE           Cause = "eee"
	ASPM          Cause = "aspm"
	CPULatency    Cause = "cpu-latency"
	Pause         Cause = "pause"
	LinkSpeed     Cause = "link-speed"
	Duplex        Cause = "duplex"
	Cable         Cause = "cable"
	Bus           Cause = "bus"
	DriverBug     Cause = "driver-bug"
	TxLimit       Cause = "tx-limit"
)

// Causes outside the NIC.
const (
	MTU          Cause = "mtu"
	CPU          Cause = "cpu"
	SocketBuffer Cause = "socket-buffer"
	PathLoss     Cause = "path-loss"
	PathLimit    Cause = "path-limit"
)

var titles = map[Cause]string{
	TSO: "TSO", GSOSize: "TSO packet size", TxChecksum: "transmit checksum offload",
	ScatterGather: "scatter-gather", GSO: "GSO", GRO: "GRO", RxChecksum: "receive checksum offload",
	VLANOffload: "VLAN offload", DMABurst: "DMA burst limit", TxRing: "TX ring size",
	RxRing: "RX ring size", Coalescing: "interrupt coalescing", EEE: "EEE", ASPM: "PCIe ASPM",
	CPULatency: "CPU wake-up latency", Pause: "pause frames", LinkSpeed: "link speed",
	Duplex: "duplex", Cable: "cable", Bus: "bus width", DriverBug: "driver bug",
	TxLimit: "transmit limit", MTU: "path MTU", CPU: "CPU", SocketBuffer: "socket buffers",
	PathLoss: "loss on the path", PathLimit: "slower path",
}

// Title names a cause in a list or a sentence.
func (c Cause) Title() string {
	if title, ok := titles[c]; ok {
		return title
	}
	return string(c)
}

// Valid reports whether c is one of the causes above.
func (c Cause) Valid() bool { return titles[c] != "" }

// InNIC reports whether the cause lies in the NIC, its driver or its link.
func (c Cause) InNIC() bool {
	return c != MTU && c != CPU && c != SocketBuffer && c != PathLoss && c != PathLimit
}
