package main

// driverName is the name of a kernel module.
type driverName string

// driver says where a driver's source lies, and what it runs on.
type driver struct {
	// folder, under drivers/net, is built; file, in it, is edited.
	folder, file string
	// rig is the sound guest on which its mutants run.
	rig rig
	// datapath names its transmit, receive, completion and interrupt functions. Without any, it gets no mutants.
	datapath []string
}

// strict is one of QEMU's NICs, before a partner that refuses what a real one does.
func strict(scenario string) rig { return rig{Scenario: scenario, Keys: []string{"strict=on"}} }

var drivers = map[driverName]driver{
	"r8169": {"ethernet/realtek", "r8169_main.c", rig{Scenario: "sound"}, []string{
		"rtl8169_start_xmit", "rtl8169_tx_map", "rtl8169_xmit_frags", "rtl8169_tso_csum_v2", "rtl_tx_slots_avail",
		"rtl_tx", "rtl_rx", "rtl8169_rx_csum", "rtl8169_mark_to_asic", "rtl8169_interrupt", "rtl8169_poll",
	}},
	"atl1": {"ethernet/atheros/atlx", "atl1.c", rig{Scenario: "sound", Keys: []string{"chip=l1"}}, []string{
		"atl1_xmit_frame", "atl1_tso", "atl1_tx_csum", "atl1_tx_map", "atl1_tx_queue", "atl1_tpd_avail",
		"atl1_intr_tx", "atl1_intr_rx", "atl1_alloc_rx_buffers", "atl1_rings_clean", "atl1_intr",
	}},
	"e1000": {"ethernet/intel/e1000", "e1000_main.c", strict("e1000"), []string{
		"e1000_xmit_frame", "e1000_tso", "e1000_tx_csum", "e1000_tx_map", "e1000_tx_queue",
		"e1000_clean_tx_irq", "e1000_clean_rx_irq", "e1000_clean", "e1000_intr",
	}},
	"8139cp": {"ethernet/realtek", "8139cp.c", strict("rtl8139"), []string{
		"cp_start_xmit", "cp_tx", "cp_rx_poll", "cp_interrupt",
	}},
	"e1000e":     {"ethernet/intel/e1000e", "netdev.c", strict("e1000e"), nil},
	"vmxnet3":    {"vmxnet3", "vmxnet3_drv.c", strict("vmxnet3"), nil},
	"virtio_net": {"", "virtio_net.c", strict("virtio-net-pci"), nil},
}

// shortRing has a receive ring of 64, which QEMU's endless wire overflows.
const shortRing driverName = "8139cp"

// mends repair bugs that a stock driver still has, so that they are not taken for a mutant's or for a wrong blame.
var mends = map[driverName][]edit{
	// Of a TSO packet's payload in the first buffer, atl1 maps the greater of that length and its limit, not the lesser.
	"atl1": {{In: "atl1_tx_map", Find: `(ATL1_MAX_TX_BUF_LEN) >=`, Put: "${1} <="}},
}
