package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
)

//go:embed survivors.yaml
var survivorsText []byte

// reading is what a reader made of a mutant that was cleared, undecided or wrongly blamed.
// One field is set, and gives the reason.
type reading struct {
	Harmless string `yaml:"harmless"`
	Gap      string `yaml:"gap"`
}

// mutant is a driver with one mutation.
type mutant struct {
	driver driverName
	source []byte // before the mutation
	mutation
}

// draw lists all mutants in the order of a seed. The drivers take turns, so any beginning has as many of each.
func (b *builder) draw(seed uint64) (order []mutant, err error) {
	random := rand.New(rand.NewPCG(seed, 0))
	var pools [][]mutant
	most := 0
	for _, name := range slices.Sorted(maps.Keys(drivers)) {
		source, err := b.source(name)
		if err != nil {
			return nil, err
		}
		var pool []mutant
		for _, function := range drivers[name].datapath {
			all, err := mutations(source, function)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			for _, m := range all {
				pool = append(pool, mutant{name, source, m})
			}
		}
		random.Shuffle(len(pool), func(i, j int) { pool[i], pool[j] = pool[j], pool[i] })
		pools, most = append(pools, pool), max(most, len(pool))
	}
	for turn := range most {
		for _, pool := range pools {
			if turn < len(pool) {
				order = append(order, pool[turn])
			}
		}
	}
	return order, nil
}

// scoreMutants takes the first mutants of a seed that compile, and scores those among them whose ids match.
func (s scorer) scoreMutants(
	ctx context.Context, w io.Writer, b *builder, seed uint64, count int, only *regexp.Regexp,
) error {
	var readings map[string]reading
	if err := yaml.Unmarshal(survivorsText, &readings); err != nil {
		return fmt.Errorf("survivors.yaml: %w", err)
	}
	order, err := b.draw(seed)
	if err != nil {
		return err
	}
	var subjects []subject
	drawn := map[string]mutant{}
	for _, m := range order {
		if len(drawn) == count {
			break
		}
		// If the stock driver does not compile either, the machine is at fault and not the mutation.
		if _, err := b.module(ctx, m.driver, m.source); err != nil {
			return err
		}
		module, err := b.module(ctx, m.driver, m.apply(m.source))
		if errors.Is(err, errCompile) && ctx.Err() == nil {
			continue
		} else if err != nil {
			return err
		}
		id := m.id(m.driver)
		if drawn[id] = m; only.MatchString(id) {
			subjects = append(subjects, subject{id: id, truth: truth{unknown: true, overflows: m.driver == shortRing},
				mutant:  true,
				prepare: func(context.Context) (guest, error) { return guest{drivers[m.driver].rig, b.release, module}, nil }})
		}
	}
	all, err := s.score(ctx, w, subjects)
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "Of %d mutants: %s.\n", len(all), tally(all))
	var harmless, gaps, unread int
	for _, id := range slices.Sorted(maps.Keys(all)) {
		survived := all[id] == cleared || all[id] == undecided
		switch r := readings[id]; {
		case !survived && r.Harmless != "":
			fmt.Fprintf(w, "\n%s was read as harmless, but is %s.\n", id, all[id])
		case !survived && all[id] != blamed:
		case r.Harmless != "":
			harmless++
		case r.Gap != "":
			gaps++
			fmt.Fprintf(w, "\n%s is a gap: %s\n", id, r.Gap)
		default:
			unread++
			fmt.Fprintf(w, "\n%s is to be read, and classed in survivors.yaml: %s\n", id, drawn[id].show(drawn[id].source))
		}
	}
	_, err = fmt.Fprintf(w, "\nOf the survivors, %d are harmless, %d are gaps and %d are unread.\n", harmless, gaps,
		unread)
	return err
}
