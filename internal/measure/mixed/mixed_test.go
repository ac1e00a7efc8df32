package mixed

import (
	"bytes"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/nicsleuth/nicsleuth/internal/record/mix"
)

func TestADatagramsFateIsReadFromWhatArrives(t *testing.T) {
	step := mix.Step{Protocol: mix.UDP, Frames: 2, Length: 100, Fill: mix.RandomFill}
	r := &Run{End: End{Steps: slices.Repeat([]mix.Step{step}, 6), Rate: 1e9, Datagram: 1472}}
	r.inbox.steps = make([]arrival, len(r.Steps))
	// The sender's clock is an hour ahead.
	now := time.Now()
	deliver := func(index int, transit time.Duration, spoil int) {
		datagram := bytes.Clone(r.payload(index, 100))
		label(datagram, index, now.Add(time.Hour))
		if spoil > 0 {
			datagram[spoil] ^= 1
		}
		r.take(datagram, now.Add(transit))
	}
	for index, second := range []struct {
		transit time.Duration
		spoil   int
	}{{21, 0}, {30, 0}, {200, 0}, {20, 50}, {20, stampAt}} {
		deliver(index, 20*time.Millisecond, 0)
		deliver(index, second.transit*time.Millisecond, second.spoil)
	}
	if got := Fates(r.Steps, Report{Sent: ".....-"}, Report{Received: spell(r.received())}); got != ".tSDL-" {
		t.Errorf("got %s", got)
	}
	if got := Fates(r.Steps, Report{Sent: "......"}, Report{Received: "L\x1b[2J."}); got != "L----." {
		t.Errorf("a report with other letters gave %q", got)
	}
}

func TestAConnectionThatWasNotMadeIsTheLossOfOneDirection(t *testing.T) {
	steps := slices.Repeat([]mix.Step{{Protocol: mix.SYN}}, 4)
	// One is made, one SYN is lost, one answer is lost, and one step is left out.
	client := Report{Sent: ".CC-", Received: "----"}
	for _, c := range []struct{ seen, sent, received string }{{"LL.L", ".C.-", ".-C-"}, {"----", ".CC-", "----"}} {
		server := Report{Sent: "----", Received: c.seen}
		if sent, received := Fates(steps, client, server), Fates(steps, server, client); sent != c.sent ||
			received != c.received {
			t.Errorf("a server that saw %s gave %s and %s", c.seen, sent, received)
		}
	}
}

func FuzzUnpack(f *testing.F) {
	f.Add(Pack([]mix.Step{{Microseconds: 5, Protocol: mix.UDP, Frames: 8, Segmented: true}}), []byte("datagram"))
	f.Fuzz(func(t *testing.T, packed, datagram []byte) {
		steps, err := Unpack(packed)
		if err != nil {
			return
		}
		if again, err := Unpack(Pack(steps)); err != nil || !slices.Equal(again, steps) {
			t.Fatalf("%v came back as %v, %v", steps, again, err)
		}
		r := End{Steps: steps}.Prepare()
		r.Start(t.Context())
		r.inbox.steps = make([]arrival, len(steps))
		if len(datagram) >= headerSize {
			datagram = bytes.Clone(datagram)
			label(datagram, int(datagram[0]), time.Now())
		}
		r.take(datagram, time.Now())
		r.Stop()
	})
}

func TestAGroupOfWhichNothingArrivesIsNotCounted(t *testing.T) {
	steps := []mix.Step{{}, {To: mix.Multicast}, {To: mix.Multicast}, {To: mix.Broadcast}, {To: mix.Broadcast}}
	if got := WithoutFilteredGroups(steps, "LLLL."); got != "L--L." {
		t.Errorf("got %s", got)
	}
}

func FuzzReadSegment(f *testing.F) {
	syn := segment{
		from: netip.MustParseAddrPort("192.0.2.1:10000"), to: netip.MustParseAddrPort("192.0.2.2:5201"),
		seq: 7, ack: 9, flags: flagSYN | flagACK, window: 500, mss: 1460, sack: true,
	}
	packet := slices.Concat([]byte{0x45, 11: 0}, syn.from.Addr().AsSlice(), syn.to.Addr().AsSlice(), syn.header(0))
	if got, ok := readSegment(packet); !ok || got != syn {
		f.Errorf("%+v came back as %+v", syn, got)
	}
	f.Add(packet)
	f.Fuzz(func(_ *testing.T, packet []byte) { readSegment(packet) })
}
