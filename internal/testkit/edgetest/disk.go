package edgetest

import (
	"fmt"
	"sync"
	"testing/synctest"

	"github.com/edge/edge/internal/base/disk"
)

// HangDisk has a directory that the configuration names answer no call, until back is called or the test ends.
// It needs fake time.
func (w *World) HangDisk(dir string) (back func()) {
	const moreThanAVolumeTakes = 100
	answered := make(chan struct{})
	var callers sync.WaitGroup
	for i := range moreThanAVolumeTakes {
		callers.Go(func() {
			_ = disk.Do(fmt.Sprint(w.Path(dir), "/hung", i), disk.Brief, func() error {
				<-answered
				return nil
			})
		})
	}
	callers.Wait()
	back = sync.OnceFunc(func() {
		close(answered)
		synctest.Wait()
	})
	w.Cleanup(back)
	return back
}
