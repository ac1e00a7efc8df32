package diagnose

import (
	"cmp"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/nicsleuth/nicsleuth/internal/diagnose/evidence"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/record/mix"
	"github.com/nicsleuth/nicsleuth/internal/setting"
	"github.com/nicsleuth/nicsleuth/internal/verdict"
)

// ownServer gives a run the peer that carries every kind of traffic which a diagnosis sends.
func ownServer(run *record.Run) {
	stockServer(run)
	run.Peer.Traffic = append(run.Peer.Traffic, record.Verified, record.Mixed)
}

// stockServer gives it one like iperf3's.
func stockServer(run *record.Run) {
	run.Port().Settings[setting.UDPGSO] = record.On
	run.Peer.Traffic = []record.Traffic{record.BulkTCP, record.UDP, record.UDPGSO, record.Sparse, record.BothWays}
}

// traffic is one simulated trial of anything but bulk TCP. It asks the fault about each sort of packet that it has.
type traffic struct {
	t      *testing.T
	sound  flow
	fault  func(*flow)
	random *rand.Rand
	index  int
}

// meets gives what the fault does to packets in a direction, some time into the trial.
func (s traffic) meets(direction record.Direction, after record.Seconds, describe func(*flow)) *flow {
	f := s.sound
	f.Direction, f.now = direction, f.now+after
	describe(&f)
	s.fault(&f)
	return &f
}

func (s traffic) hits(share float64, frames int) bool {
	return s.random.Float64() >= math.Pow(1-share, float64(frames))
}

func (s traffic) transfer() record.Transfer {
	load := s.sound.Load
	switch load.Traffic {
	case record.Verified:
		f := s.meets(load.Direction, 0, func(*flow) {})
		t := s.stream(f)
		t.Integrity = &record.Integrity{Verified: t.Delivered, Damaged: int(f.damage * float64(t.Delivered>>16))}
		return t
	case record.BothWays:
		both := func(f *flow) { f.bothWays = true }
		t := s.stream(s.meets(record.Send, 0, both))
		t.Reverse = new(s.stream(s.meets(record.Receive, 0, both)))
		return t
	case record.Sparse, record.Echo:
		return s.packets(int(load.Time/load.Gap), func(f *flow) { f.unsegmented, f.silence = true, load.Gap })
	case record.UDP, record.UDPGSO:
		return s.packets(1000, func(f *flow) { f.udp, f.unsegmented = true, load.Traffic == record.UDP })
	case record.Conformance:
		cases, err := record.ParseCases(load.Cases)
		if err != nil {
			s.t.Fatal(err)
		}
		t := s.flowed()
		t.Cases = &record.CaseResults{Tried: len(cases)}
		for _, c := range cases {
			f := s.meets(load.Direction, 0, func(f *flow) { f.udp, f.unsegmented = c.Kind.Datagrams(), c.Full == 0 })
			if s.hits(f.loss, 1+c.Full) {
				t.Cases.Failed = append(t.Cases.Failed, record.FailedCase{Case: c.String(), Always: f.loss == 1})
			}
		}
		return t
	case record.Flood:
		t := s.flowed()
		f := s.meets(load.Direction, 0, func(f *flow) { f.udp, f.unsegmented = true, true })
		t.Packets = &record.Packets{Tally: record.Tally{Sent: 1e6, Lost: 6e5}, Outage: record.Seconds(f.loss) * t.Measured}
		return t
	case record.Mixed:
		return s.exchanges()
	default:
		s.t.Fatalf("%s is not simulated", load.Traffic)
		return record.Transfer{}
	}
}

func (s traffic) flowed() record.Transfer {
	return record.Transfer{
		Outcome: record.Flowed, Measured: s.sound.Time, MSS: s.sound.mss, RTT: s.sound.minRTT, MinRTT: s.sound.minRTT,
	}
}

func (s traffic) stream(f *flow) record.Transfer {
	f.rate = min(f.rate, cmp.Or(f.Pace, f.rate))
	t := s.flowed()
	window, whole := f.lose(s.random)
	t.Goodput, t.Delivered, t.Loss, t.WholeLoss = f.rate, window.Sent, &window, &whole
	return t
}

func (s traffic) packets(n int, describe func(*flow)) record.Transfer {
	t := s.flowed()
	t.Packets = &record.Packets{}
	for i := range n {
		f := s.meets(s.sound.Direction, s.sound.Time*record.Seconds(i)/record.Seconds(n), describe)
		if t.Packets.Sent++; s.hits(f.loss, 1) {
			t.Packets.Lost++
		}
		t.Latency = &record.Latency{Median: f.minRTT, Worst: f.minRTT, Warm: s.sound.minRTT}
	}
	return t
}

func (s traffic) exchanges() record.Transfer {
	schedule, err := mix.Plan(s.sound.Load, mix.Reach{Usual: record.IPv4, Datagram: true}, s.index)
	if err != nil {
		s.t.Fatal(err)
	}
	t, log := s.flowed(), &schedule.Log
	t.Packets, t.Exchanges = &record.Packets{}, log
	for direction, fates := range []*string{&log.Sent, &log.Received} {
		direction := []record.Direction{record.Send, record.Receive}[direction]
		if !s.sound.Moves(direction) {
			continue
		}
		var letters []byte
		for i, step := range schedule.Steps {
			f := s.meets(direction, record.SecondsOf(step.At()), func(f *flow) {
				f.udp = step.Protocol == mix.UDP
				for _, c := range log.Columns {
					f.unsegmented = f.unsegmented || c.Name == mix.ByPackets && c.At(i) != "segmented"
					if c.Name == mix.BySilence {
						f.silence = mix.Terms{{Dimension: c.Name, Values: []string{c.At(i)}}}.Silence()
					}
				}
			})
			fate := record.Arrived
			if t.Packets.Sent++; s.hits(f.loss, log.Frames[i]) {
				fate, t.Packets.Lost = record.Lost, t.Packets.Lost+1
			} else if (f.minRTT - s.sound.minRTT).Duration() > record.StuckAfter {
				fate, t.Packets.Lost = record.Stuck, t.Packets.Lost+1
			}
			letters = append(letters, fate...)
		}
		*fates = string(letters)
	}
	return t
}

func TestEachKindOfTrafficFindsItsFault(t *testing.T) {
	t.Parallel()
	segmentedUDP := func(f *flow) bool { return f.udp && !f.unsegmented && f.sending() && f.on(setting.UDPGSO) }
	for name, c := range map[string]struct {
		fault func(*flow)
		want  []string
	}{
		"sound":   {func(*flow) {}, nil},
		"UDP GSO": {losesWhen(segmentedUDP), []string{"udp-gso confirmed workaround tx-udp-segmentation=off"}},
		"silence": {losesWhen(func(f *flow) bool { return f.sending() && f.silence > 0.002 }),
			[]string{"idle-loss likely"}},
		"both ways":           {losesWhen(func(f *flow) bool { return f.bothWays }), []string{"selective likely"}},
		"both ways, with TSO": {losesWhen(func(f *flow) bool { return f.bothWays && tsoOn(f) }), []string{tsoOff}},
	} {
		for server, setUp := range map[string]func(*record.Run){"own": ownServer, "stock": stockServer} {
			t.Run(name+"/"+server, func(t *testing.T) {
				t.Parallel()
				expect(t, setUp, steady(c.fault), c.want...)
			})
		}
	}
	expect(t, ownServer, steady(func(f *flow) {
		if tsoOn(f) {
			f.damage = 0.05
		}
	}), tsoOff)
}

func TestALossThatBulkTCPMeetsStillGetsItsTrigger(t *testing.T) {
	t.Parallel()
	for trigger, fault := range map[string]func(*flow){
		"TCP":    losesWhen(func(f *flow) bool { return f.sending() && !f.udp }),
		"spells": inSpells(0.2, (*flow).sending),
	} {
		run := newRun(1)
		ownServer(run)
		if r := simulate(t, run, fault); len(r.Findings) != 1 || r.Findings[0].Cause != verdict.Selective ||
			!strings.Contains(r.Findings[0].Details.Trigger, trigger) {
			t.Errorf("%s: got %+v", trigger, r.Findings)
		}
	}
}

func TestAFloodMayBeDroppedButMustNotStopTheNIC(t *testing.T) {
	t.Parallel()
	check := func(run *record.Run) {
		run.Kind, run.Peer.Traffic = record.KindCheck, []record.Traffic{record.BulkTCP, record.Verified, record.Flood}
	}
	expect(t, check, steady(func(*flow) {}))
	r := expect(t, check, steady(func(f *flow) {
		if f.Traffic == record.Flood {
			f.loss = 0.8
		}
	}), "selective likely")
	if len(r.Findings) == 0 || !strings.Contains(r.Findings[0].Details.Trigger, "small packets") {
		t.Errorf("got %+v", r.Findings)
	}
}

func TestAPeerThatWakesLateGetsAdviceForWiFi(t *testing.T) {
	t.Parallel()
	r := expect(t, ownServer, steady(func(f *flow) {
		if f.sending() && f.silence > 0.1 {
			f.minRTT += 0.05
		}
	}), "idle-loss likely")
	if len(r.Findings) == 0 || !strings.Contains(r.Findings[0].Advice, "Wi-Fi") {
		t.Errorf("got %+v", r.Findings)
	}
}

func TestAWakeUpThatHoldsOtherPacketsTooIsNoSpell(t *testing.T) {
	t.Parallel()
	expect(t, ownServer, func() func(*flow) {
		var awake record.Seconds
		return func(f *flow) {
			if f.sending() && f.silence > 0.1 {
				awake = f.now + 0.02
			}
			if f.sending() && f.now < awake && (f.silence > 0.1 || f.Traffic == record.Mixed) {
				f.minRTT += 0.09
			}
		}
	}, "idle-loss likely")
}

func TestCheckFindsAQueueThatStaysStoppedOnceTheRingWasFull(t *testing.T) {
	t.Parallel()
	run := newRun(1)
	ownServer(run)
	run.Kind, run.Peer.Traffic = record.KindCheck, append(run.Peer.Traffic, record.Conformance)
	r := simulate(t, run, func(f *flow) {
		if f.Streams > 16 {
			f.rate = 0
		}
	})
	if r.Verdict != verdict.Fault || !strings.Contains(r.Findings[0].Details.Trigger, "fill the transmit ring") {
		t.Errorf("got %q: %s", claims(r), r.Summary)
	}
}

// A driver that skips one slot of its ring loses a quarter as much with a ring of four times the size.
func TestAChangeThatHelpsTooLittleIsGivenUpInTime(t *testing.T) {
	t.Parallel()
	run := newRun(1)
	run.Options.Disruptive = true
	simulate(t, run, func(f *flow) {
		if !f.sending() {
			f.rate, f.loss = f.rate/10, 0.0019
			if f.number(setting.RxRing) > 256 {
				f.loss /= 4
			}
		}
	})
	proof := evidence.All(run).Where(func(t evidence.Trial) bool { return strings.Contains(string(t.Step), "rx-ring") })
	if took := proof.Lasted(); took == 0 || took > 20 {
		t.Errorf("its proof took %.0f s", took)
	}
}
