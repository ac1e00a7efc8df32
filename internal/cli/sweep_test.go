package cli

import (
	"fmt"
	"testing"

	"github.com/nicsleuth/nicsleuth/internal/setting"
)

func TestParseValues(t *testing.T) {
	mtu, _ := setting.Find(setting.MTU)
	for text, want := range map[string]string{
		"1500,576":         "[1500 576]",
		"1000-1010:4, 576": "[1000 1004 1008 576]",
		"1075..1077,1076":  "[1075 1076 1077]",
		"":                 "[]", "9": "[]", "1500-1000": "[]", "1000-1500:0": "[]", "100-60000:1": "[]", "on": "[]",
	} {
		if got, err := parseValues(text, mtu); fmt.Sprint(got) != want || (err != nil) != (want == "[]") {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func FuzzParseValues(f *testing.F) {
	f.Add("576,1000-1500:20")
	mtu, _ := setting.Find(setting.MTU)
	f.Fuzz(func(t *testing.T, text string) {
		values, _ := parseValues(text, mtu)
		for _, v := range values {
			if err := mtu.Check(v); err != nil || len(values) > maxSweepValues {
				t.Fatalf("%q gave %d values, with %v", text, len(values), err)
			}
		}
	})
}
