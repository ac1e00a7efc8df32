package threshold

// The search for the values of mixed traffic that bring a fault on.
const (
	// ExploreTime, in seconds, meets a fault that comes every 3 s. ContrastTime is one trial of a suspect's.
	ExploreTime  = 3.0
	ContrastTime = 0.7
	// LongExploreTime is that of a check.
	LongExploreTime = 6.0
	// Each long silence gets a trial of its own, of SilenceTime, or of LongSilenceTime in a check.
	SilenceTime     = 1.2
	LongSilenceTime = 9.0
	// A trial of a suspect's has time for ContrastExchanges with its values. With a tenth of them lost, and half of
	// them lacking a second value that is needed, it then shows a failure in 19 runs of 20.
	ContrastExchanges = 60
	// A few failures are looked for again in up to MostNear trials, until NearFailures show what they share.
	MostNear     = 3
	NearFailures = 8
	// Bursts are tried if TCP reached BurstShare of the link's speed, or of a gigabit.
	BurstShare = 0.7
	// More connections fill the transmit ring if one reaches FillsRing of the link's speed.
	FillsRing = 0.85

	// Both directions at once are each paced at BothWaysShare of a full link, which no limit that they share can
	// carry, or at GentleShare of any other rate. One falls short if it reaches under ShortOfPace of that.
	BothWaysShare = 0.7
	GentleShare   = 0.25
	ShortOfPace   = 0.8
	BothWaysTime  = 0.12

	// A trigger's exchanges fail TriggerExcess times as often as others. A busy host makes some late whatever their
	// values, and more after a silence, so a lesser harm needs LesserExcess.
	TriggerExcess = 4
	LesserExcess  = 8
	// Values are suspected if chance gives their failures less often than WeakSuspect, which one lost exchange on
	// one flow does. StrongSuspect and TriggerConfirmed allow for all the values that were looked at.
	WeakSuspect      = 0.03
	StrongSuspect    = 0.05
	TriggerConfirmed = 1e-4
	// TriggerDoubted keeps a run from being cleared.
	TriggerDoubted = 0.003
	// The chances within which each term of a pair must be needed.
	TermSuspected = 0.02
	TermConfirmed = 3e-4
	// AmpleFailures show a second term that halves the exchanges, within TermConfirmed.
	AmpleFailures = 16
	// A value is no part of a trigger if SparedDue failures were due with it, and none came.
	SparedDue = 3
	// SpellFailures is more than one hiccup of a host costs, which catches only the exchanges in flight.
	SpellFailures = 8

	// These bound the time that a lossy link can take.
	MostSuspects     = 4
	MostWeakSuspects = 2
	MostContrasts    = 8
	// MostStops bounds how often mixed traffic is repeated once it has stopped the link.
	MostStops = 3
	// A suspect is dropped once FailuresDue were due and none came, or once FutileFailures came and its share of
	// them is under TriggerFutile times that of chance. A weak one gets WeakContrasts to fail at all,
	// and StrayContrasts to stand out as much as a suspect has to.
	FailuresDue    = 5
	FutileFailures = 12
	TriggerFutile  = 2
	WeakContrasts  = 3
	StrayContrasts = 5
)
