package lab

import (
	"fmt"
	"os"
	"strings"

	"github.com/nicsleuth/nicsleuth/internal/lab/scenario"
	"github.com/nicsleuth/nicsleuth/internal/record"
)

// netSysctls belongs to the network namespace of the thread that opens it.
const netSysctls = "/proc/sys/net/"

func setSysctl(name, value string) error { return os.WriteFile(netSysctls+name, []byte(value), 0) }

// tuneTCP sets the calling thread's namespace up. Only the machine's own
// namespace may default to a restricted congestion control, so it returns one
// that the routes have to carry instead, or "".
func (s *site) tuneTCP(buffers scenario.Buffers) (forRoutes string) {
	for name, chosen := range map[string]record.Bytes{"ipv4/tcp_wmem": buffers.Send, "ipv4/tcp_rmem": buffers.Receive} {
		if err := limitBuffer(name, chosen, s.plan.EnoughBuffer); err != nil {
			s.warn("the socket buffers are this machine's own: %v", err)
		}
	}
	const name = "ipv4/tcp_congestion_control"
	wanted := s.plan.Congestion
	current, _ := os.ReadFile(netSysctls + name) // if unknown, it is set
	if wanted == scenario.Inherit || strings.TrimSpace(string(current)) == wanted || setSysctl(name, wanted) == nil {
		return ""
	}
	return wanted
}

// limitBuffer sets a buffer's limit to chosen or, if that is 0, raises it to enough.
func limitBuffer(name string, chosen, enough record.Bytes) error {
	if chosen == 0 && enough == 0 {
		return nil
	}
	text, err := os.ReadFile(netSysctls + name)
	if err != nil {
		return err
	}
	var least, usual, most record.Bytes
	if _, err := fmt.Sscan(string(text), &least, &usual, &most); err != nil {
		return fmt.Errorf("read %s: %w", name, err)
	}
	if chosen == 0 {
		if chosen = enough; most >= enough {
			return nil
		}
	}
	return setSysctl(name, fmt.Sprintf("%d %d %d", min(least, chosen), min(usual, chosen), chosen))
}
