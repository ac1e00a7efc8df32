package journal

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nicsleuth/nicsleuth/internal/nic"
	"github.com/nicsleuth/nicsleuth/internal/store"
)

// schema is the version of the journal's format.
const schema = 1

// entry is a journal file: how to put one interface back.
type entry struct {
	Schema int `json:"schema"`
	place
	Index  int       `json:"index"`
	Name   string    `json:"name"`
	Before nic.State `json:"before"`
}

// place is where an interface index has its meaning.
type place struct {
	Boot      string `json:"boot"`
	Namespace string `json:"namespace"`
}

func here() (place, error) {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return place{}, fmt.Errorf("tell this boot from others: %w; mount /proc", err)
	}
	p := place{Boot: strings.TrimSpace(string(boot))}
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return place{}, err
	}
	defer unix.Close(fd)
	// A namespace's inode number is reused; its cookie (Linux 5.14) never is.
	if cookie, err := unix.GetsockoptUint64(fd, unix.SOL_SOCKET, unix.SO_NETNS_COOKIE); err == nil {
		p.Namespace = fmt.Sprintf("c%d", cookie)
		return p, nil
	}
	var stat unix.Stat_t
	err = unix.Stat("/proc/self/ns/net", &stat)
	p.Namespace = fmt.Sprintf("i%d", stat.Ino)
	return p, err
}

// Place names this boot and network namespace, in a form that suits a file name.
func Place() string {
	p, _ := here() // what could not be read is left out
	return fmt.Sprintf("%.8s-%s", p.Boot, p.Namespace)
}

func folder(stateDir string) string { return filepath.Join(stateDir, "journal") }

func (e *entry) path(stateDir string) string {
	return filepath.Join(folder(stateDir), fmt.Sprintf("%s-%d.json", e.Namespace, e.Index))
}

func (e *entry) save(stateDir string) error {
	data, err := json.Marshal(e)
	if err == nil {
		err = os.MkdirAll(folder(stateDir), 0o755)
	}
	if err == nil {
		err = store.WriteFile(e.path(stateDir), data, 0o644)
	}
	if err != nil {
		return fmt.Errorf("write the journal in %s: %w; free some space, or set NICSLEUTH_STATE_DIR to a writable folder", stateDir, err)
	}
	return nil
}

func decode(data []byte) (*entry, error) {
	var e entry
	if err := json.Unmarshal(data, &e); err != nil {
		return nil, fmt.Errorf("it is damaged (%w); check the interface's settings, then delete the file", err)
	}
	if e.Schema > schema {
		return nil, errors.New("a newer nicsleuth wrote it; run that one's 'restore'")
	}
	if e.Schema < 1 || e.Index < 1 || e.Boot == "" {
		return nil, errors.New("it is not a journal; move it away")
	}
	return &e, nil
}

func load(path string) (*entry, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	e, err := decode(data)
	if err != nil {
		return nil, fmt.Errorf("cannot use the journal %s: %w", path, err)
	}
	return e, nil
}

// restore puts the interface back. One that no longer exists needs nothing.
func (e *entry) restore() error {
	name, err := nic.Name(e.Index)
	if err == nil {
		err = nic.Restore(name, e.Before)
	}
	if errors.Is(err, nic.ErrNoDevice) {
		return nil
	}
	return err
}

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
