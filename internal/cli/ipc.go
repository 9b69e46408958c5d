package cli

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"syscall"

	"github.com/edge/edge/internal/transport/sockets"
)

// ipcConn joins two of edge's processes. A message is its length in
// four bytes, big-endian, and then JSON. A descriptor may go with it.
type ipcConn struct{ *net.UnixConn }

const maxMessageSize = 16 << 20

// socketPair returns the ends of a new [ipcConn].
func socketPair() (near, far *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	syscall.CloseOnExec(pair[0])
	syscall.CloseOnExec(pair[1])
	return os.NewFile(uintptr(pair[0]), "line"), os.NewFile(uintptr(pair[1]), "line"), nil
}

// newIPCConn closes end.
func newIPCConn(end *os.File) (ipcConn, error) {
	defer end.Close()
	conn, err := net.FileConn(end)
	if unix, ok := conn.(*net.UnixConn); ok || err != nil {
		return ipcConn{unix}, err
	}
	_ = conn.Close()
	return ipcConn{}, errors.New("the descriptor is not a Unix socket")
}

// send takes a file, a connection or a listener to go with the message, or nil.
func (l ipcConn) send(message any, with io.Closer) error {
	text, err := json.Marshal(message)
	if err != nil {
		return err
	}
	length := binary.BigEndian.AppendUint32(nil, uint32(len(text)))
	if with == nil {
		_, err = l.Write(append(length, text...))
		return err
	}
	return sockets.Control(with, func(fd int) error {
		if _, _, err := l.WriteMsgUnix(length, syscall.UnixRights(fd), nil); err != nil {
			return err
		}
		_, err := l.Write(text)
		return err
	})
}

// receive returns the descriptor that came with the message; nil if none did.
func (l ipcConn) receive(message any) (file *os.File, err error) {
	length := make([]byte, 4)
	control := make([]byte, syscall.CmsgSpace(4))
	n, controlLength, _, _, err := l.ReadMsgUnix(length, control)
	if err != nil {
		return nil, err
	}
	if found, _ := syscall.ParseSocketControlMessage(control[:controlLength]); len(found) == 1 {
		if descriptors, _ := syscall.ParseUnixRights(&found[0]); len(descriptors) == 1 {
			file = os.NewFile(uintptr(descriptors[0]), "received")
		}
	}
	if _, err := io.ReadFull(l, length[n:]); err != nil {
		return file, err
	}
	text := make([]byte, min(binary.BigEndian.Uint32(length), maxMessageSize))
	if _, err := io.ReadFull(l, text); err != nil {
		return file, err
	}
	return file, json.Unmarshal(text, message)
}
