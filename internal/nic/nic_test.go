package nic

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/mdlayher/genetlink"
	"github.com/mdlayher/genetlink/genltest"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/setting"
)

// No emulator has EEE or ASPM, so these tests script the kernel's side.

// eeeKernel answers as a driver that forgets its advertised modes when EEE goes off.
func eeeKernel(t *testing.T, attributes map[uint16][]byte) *genetlink.Conn {
	t.Helper()
	family := genetlink.Family{ID: 21, Version: 1, Name: unix.ETHTOOL_GENL_NAME}
	conn := genltest.Dial(genltest.ServeFamily(family, func(request genetlink.Message, _ netlink.Message) ([]genetlink.Message, error) {
		if attributes == nil {
			return nil, genltest.Error(int(unix.EOPNOTSUPP))
		}
		ad, err := netlink.NewAttributeDecoder(request.Data)
		if err != nil {
			return nil, err
		}
		for ad.Next() {
			if ad.Type() != unix.ETHTOOL_A_EEE_HEADER {
				attributes[ad.Type()] = ad.Bytes()
			} else if index := binary.NativeEndian.Uint32(ad.Bytes()[4:]); index != 7 {
				t.Errorf("asked about interface %d", index)
			}
		}
		if attributes[unix.ETHTOOL_A_EEE_ENABLED][0] == 0 {
			attributes[unix.ETHTOOL_A_EEE_MODES_OURS] = make([]byte, 8)
		}
		ae := netlink.NewAttributeEncoder()
		for kind, value := range attributes {
			ae.Bytes(kind, value)
		}
		data, err := ae.Encode()
		return []genetlink.Message{{Data: data}}, err
	}))
	t.Cleanup(func() { conn.Close() })
	return conn
}

func TestEEEComesBackWithItsModes(t *testing.T) {
	modes := []byte{1, 2, 3, 4, 5, 6, 7, 8}
	conn := eeeKernel(t, map[uint16][]byte{
		unix.ETHTOOL_A_EEE_ENABLED: {1}, unix.ETHTOOL_A_EEE_ACTIVE: {1}, unix.ETHTOOL_A_EEE_TX_LPI_ENABLED: {1},
		unix.ETHTOOL_A_EEE_TX_LPI_TIMER: binary.NativeEndian.AppendUint32(nil, 17), unix.ETHTOOL_A_EEE_MODES_OURS: modes,
	})
	read := func() State {
		eee, _, err := getEEE(conn, 7)
		if err != nil {
			t.Fatal(err)
		}
		return State{EEE: eee}
	}
	start := read()
	if diff := cmp.Diff(&EEEState{true, true, 17, modes}, start.EEE); diff != "" {
		t.Fatal(diff)
	}
	off, err := start.With(record.Settings{setting.EEE: record.Off})
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []State{off, start} {
		if !(eeePart{}).differs(read(), want) {
			t.Fatal("there is nothing to write")
		}
		if err := setEEE(conn, 7, *want.EEE); err != nil || (eeePart{}).differs(read(), want) {
			t.Fatalf("wrote %+v, read %+v: %v", want.EEE, read().EEE, err)
		}
	}
	if state, _, err := getEEE(eeeKernel(t, nil), 7); state != nil || err == nil {
		t.Errorf("a driver without EEE gave %+v, %v", state, err)
	}
}

func TestASPMComesBackWithItsSubstates(t *testing.T) {
	dir := t.TempDir()
	link := filepath.Join(dir, "device", "link")
	if err := os.MkdirAll(link, 0o755); err != nil {
		t.Fatal(err)
	}
	for name, value := range map[string]string{"l1_aspm": "1\n", "l1_1_aspm": "0\n", "l1_2_aspm": "1\n"} {
		if err := os.WriteFile(filepath.Join(link, name), []byte(value), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	start := State{ASPM: readASPM(dir)}
	off, err := start.With(record.Settings{setting.ASPML1: record.Off})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		state State
		want  string
	}{{off, "aspm-l1=off aspm-l1.1=off aspm-l1.2=off"}, {start, "aspm-l1=on aspm-l1.1=off aspm-l1.2=on"}} {
		if err := writeASPM(dir, c.state.ASPM); err != nil || readASPM(dir).String() != c.want {
			t.Errorf("got %s, want %s: %v", readASPM(dir), c.want, err)
		}
	}
	// An absent switch is not off, and must not be made up.
	if _, err := start.With(record.Settings{setting.ASPML0s: record.Off}); err == nil {
		t.Error("L0s was accepted")
	}
}

func TestAChangeKeepsOtherWishes(t *testing.T) {
	start := State{
		Features: map[string]Feature{"tx-tcp-segmentation": {Wanted: true}, "rx-gro": {Wanted: true, Active: true}, "rx-lro": {Fixed: true}},
		Link:     &LinkState{MTU: 1500, GSOMaxSize: 185000, GSOIPv4MaxSize: 65536},
	}
	got, err := start.With(record.Settings{setting.GRO: record.Off, setting.GSOMaxSize: "8000"})
	if err != nil || !got.Features["tx-tcp-segmentation"].Wanted || got.Features["rx-gro"].Wanted || got.Link.GSOIPv4MaxSize != 8000 {
		t.Errorf("got %+v, %v", got, err)
	}
	if !start.Features["rx-gro"].Wanted || start.Link.GSOMaxSize != 185000 {
		t.Error("the starting state was edited")
	}
	for _, bad := range []record.Settings{{setting.LRO: record.On}, {setting.TxRing: "64"}, {setting.GRO: "maybe"}, {setting.CPULatency: "0"}} {
		if _, err := start.With(bad); err == nil {
			t.Errorf("%s was accepted", bad)
		}
	}
}

func TestBurstField(t *testing.T) {
	for config, want := range map[uint32]*int{0x2f900600: new(1024), 0x2f900500: new(512), 0x2f900f80: new(0), 0xffffffff: nil} {
		registers := binary.NativeEndian.AppendUint32(make([]byte, 0x40), config)
		if diff := cmp.Diff(want, burstField(registers)); diff != "" {
			t.Errorf("TxConfig %#x: %s", config, diff)
		}
	}
	if burstField(make([]byte, 0x42)) != nil {
		t.Error("a short dump gave a burst size")
	}
}

func TestFlowControlFollowsThePartner(t *testing.T) {
	const gigabit, pause, asymmetric = 1 << unix.ETHTOOL_LINK_MODE_1000baseT_Full_BIT, 1 << unix.ETHTOOL_LINK_MODE_Pause_BIT, 1 << unix.ETHTOOL_LINK_MODE_Asym_Pause_BIT
	wanted := record.Settings{setting.PauseAutoneg: record.On, setting.PauseRx: record.On, setting.PauseTx: record.On}
	for partner, want := range map[uint32]string{gigabit | pause: "rx/tx", gigabit | asymmetric: "rx", gigabit: "off", 0: "rx/tx"} {
		if got := flowControl(wanted, []uint32{gigabit | pause | asymmetric, 0}, []uint32{partner, 0}); got != want {
			t.Errorf("partner %#x: got %s, want %s", partner, got, want)
		}
	}
}
