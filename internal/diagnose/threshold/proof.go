package threshold

// What a change must do to be blamed.
const (
	// LossRemoved is the share of a loss that a cure removes. If that comes to less
	// than LeastLossRemoved of the traffic, it has to remove up to SlightLossRemoved.
	LossRemoved       = 0.6
	LeastLossRemoved  = 0.005
	SlightLossRemoved = 0.9
	// CuredLoss is the loss under which a change has left nothing to look for.
	CuredLoss = 0.0025
	// FarCure times the rate is as good as a cure on a long path, whatever loss is left. The next stage looks into that.
	FarCure = 30
	// RateGain is the share that a cure adds to the rate: GainToFull if that
	// reaches the ceiling, and GainWhenBusy where almost any change moves the
	// rate, on a host that is short of CPU. There, an offload that was off needs only
	// GainFromOffload, since saving CPU is what it is for, or again GainToFull.
	RateGain        = 0.08
	GainToFull      = 0.04
	GainWhenBusy    = 0.5
	GainFromOffload = 0.15

	// Significance is for an effect that is small enough to be noise. Six pairs
	// with no overlap reach it, and each overlap takes more pairs.
	Significance = 0.0011
	// A tenfold effect with no overlap needs only DecisivePairs (p = 0.004),
	// or DearPairs (p = 0.014) where each takes seconds.
	DecisivePairs = 5
	DearPairs     = 4
	// MostPairs is doubled for a tenfold effect on loss, since trials that lose nothing either way weaken the test.
	MostPairs = 10
	// A change that is still short of its bar after LongProof seconds of pairs is given up.
	LongProof = 10.0
	// MostCoinPairs hold the nine episodes that a proof takes, if a loss is there a tenth of the time.
	MostCoinPairs = 90
	// A proof is given up after FutilePairs if less than FutileShare of the bar is
	// met, and after one more if the p-value is above FutileP.
	FutilePairs = 3
	FutileShare = 0.6
	FutileP     = 0.3
)

// Screening, which only picks what is put to the proof.
const (
	// Promise is the share of the bar on rate that a change must meet to be put to the proof.
	Promise = 0.75
	// AsHelpful is the share of a change's help that a lesser change must give to be preferred.
	AsHelpful = 0.7
	// PartialCures is how many are put to the proof, since each is another chance of a fluke.
	PartialCures = 2
	// MostCures bounds how many separate faults are sought in one flow.
	MostCures = 3
	// The most trials of a change while they say too little, of the rate and of heavy loss.
	RateScreens = 2
	LossScreens = 4

	// A hiccup of the host takes up to Mishap off one trial's rate, and the best of several is
	// within RateNoise of the truth. But a hiccup would hardly land within SameRate of the rate before.
	Mishap    = 0.3
	RateNoise = 0.01
	SameRate  = 0.015

	// LossBurst is the fewest segments that are taken to be lost at a time.
	LossBurst = 3
	// LeastExpected is how many segments a trial should have lost for their absence to be more than luck.
	LeastExpected = 6
	// Trials are lengthened until each should lose AmpleLosses segments in LossesToShow bursts,
	// but to no more than LongestTrial seconds, nor more than TrialsInData of a limit on data.
	AmpleLosses  = 12
	LongestTrial = 2.5
	TrialsInData = 40
)

// Telling a NIC's loss from the overflow of a queue, by sending more slowly.
const (
	// Faster is the least by which one rate is clearly above another.
	// A cure that is Faster, or that is NoSlower and still fills its bottleneck, did not end loss by holding back.
	Faster   = 0.1
	NoSlower = 0.97
	// GentlePace is a share of the slower of a proof's two rates, and HalfPace of a lossy flow's.
	GentlePace = 0.7
	HalfPace   = 0.5
	// PacedLosses is how many packets a paced trial should have lost, for their absence to count.
	PacedLosses = 20
	// LeastPace, in bits a second, still gives a trial some packets.
	LeastPace = 2e6
	// Overflow is the share of a loss that goes when the sender is paced, if a queue's overflow
	// caused it. Short of PlainOverflow that may be luck, so both sides get OddTrials.
	Overflow      = 0.75
	PlainOverflow = 0.975
)

// The size of TSO packets, and which segment they lose.
const (
	// A limit is as good as TSO off if it loses no more than SizeLoss more, plus SizeSlack of the
	// traffic. The bound is strict: a connection that loses its largest packets slows down and
	// builds fewer of them, which makes a bad limit look nearly clean.
	SizeLoss  = 0.4
	SizeSlack = 0.0002
	// One that has fallen to BackedOff of the cure's rate is judged with its warm-up, and WarmUpSlack.
	BackedOff   = 0.7
	WarmUpSlack = 0.002
	// At NearlyAsFast of the cure's rate the packets are as large as they get, so a
	// fault would show in every trial, and StrayLoss of it in some is a hiccup.
	StrayLoss = 0.05
	// SizeHarm is how far from the cure towards the fault a safe limit's rate may lie, and
	// PlainHarm how far needs no second trial.
	SizeHarm  = 0.25
	PlainHarm = 0.5

	// Capturing goes on until EnoughDamaged packets have lost something, and with under LeastDamaged names no position.
	EnoughDamaged = 40
	LeastDamaged  = 8
	MostCaptures  = 4
	// MostlyWhole of the damaged packets are lost whole, or one position loses OnePosition times what the others do.
	MostlyWhole = 0.6
	OnePosition = 4
)
