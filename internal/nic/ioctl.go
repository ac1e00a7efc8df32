package nic

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

var errNoEthtool = errors.New("the ethtool interface is missing here, as it is under qemu-user; run the build for this machine's own processor")

// ioctl makes one ethtool request, whose first word is the command. All the
// structures that we need are arrays of 32-bit words.
//
// safchain/ethtool has these calls too, but hands the kernel its buffers as
// uintptr, so a stack that moves could turn a snapshot into zeros. That is
// bearable for statistics and not for the state that we promise to restore.
func ioctl(name string, words []uint32) error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var request struct {
		name [unix.IFNAMSIZ]byte
		data *uint32
		_    [16]byte // the rest of struct ifreq's union
	}
	copy(request.name[:unix.IFNAMSIZ-1], name)
	request.data = &words[0]
	switch _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.SIOCETHTOOL, uintptr(unsafe.Pointer(&request))); errno {
	case 0:
		return nil
	case unix.ENOSYS, unix.ENOTTY:
		return errNoEthtool
	default:
		return errno
	}
}

// query reads a structure of size words that starts with head.
func query(name string, size int, head ...uint32) ([]uint32, error) {
	words := make([]uint32, size)
	copy(words, head)
	return words, ioctl(name, words)
}

// bytesOf views words as the kernel wrote them.
func bytesOf(words []uint32) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(words))), 4*len(words))
}

// bit reads a bitmap that is stored in words.
func bit(words []uint32, n int) bool { return n/32 < len(words) && words[n/32]>>(n%32)&1 != 0 }

// gone reports whether an error means that the device has vanished, as
// opposed to lacking what was asked for.
func gone(err error) bool { return errors.Is(err, unix.ENODEV) }
