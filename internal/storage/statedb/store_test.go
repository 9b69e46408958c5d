package statedb

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func open(t *testing.T, dir string) *Store {
	t.Helper()
	s := New(dir)
	must(t, s.Open())
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(s *Store, table, key, value string) *Commit {
	return s.Update(table, func(t Table) error { return t.Put([]byte(key), []byte(value)) })
}

func dump(t *testing.T, s *Store, table, prefix string) (text string) {
	t.Helper()
	must(t, s.View(table, func(t Table) error {
		for key, value := range t.Prefixed([]byte(prefix)) {
			text += fmt.Sprintf("%s=%s ", key, value)
		}
		return nil
	}))
	return text
}

func TestChangesShareCommitsAndOutliveTheProcess(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	commits := map[*Commit]bool{}
	busy := make(chan struct{})
	s.Update("t", func(Table) error {
		<-busy
		return nil
	})
	for i := range 1000 {
		commits[put(s, "t", "a/last", fmt.Sprint(i))] = true
	}
	put(s, "t", "b/1", "x")
	put(s, "t", "b/2", "x")
	put(s, "t", "c", "y")
	s.Update("t", func(t Table) error { return t.DeletePrefixed([]byte("b/")) })
	close(busy)
	must(t, s.Close())
	if len(commits) > 2 {
		t.Errorf("%d commits", len(commits))
	}
	s = open(t, dir)
	got := dump(t, s, "t", "") + dump(t, s, "t", "a/") + dump(t, s, "none", "")
	if got != "a/last=999 c=y a/last=999 " {
		t.Errorf("got %q", got)
	}
}

func TestAFailedCommitChangesNothing(t *testing.T) {
	s := open(t, t.TempDir())
	for _, fail := range []func() error{func() error { return errors.New("no") }, func() error { panic("no") }} {
		c := s.Update("t", func(t Table) error { return errors.Join(t.Put([]byte("k"), []byte("v")), fail()) })
		if c.Wait() == nil || dump(t, s, "t", "") != "" {
			t.Errorf("got %v and %q", c.Err(), dump(t, s, "t", ""))
		}
	}
	must(t, s.Close())
	if put(s, "t", "k", "v").Wait() == nil {
		t.Error("a closed store took a change")
	}
}

func TestOnlyItsOwnFormatIsOpened(t *testing.T) {
	s := open(t, t.TempDir())
	if got := dump(t, s, "edge", ""); got != "format=1 " || !strings.HasSuffix(s.Path(), "/edge.db") {
		t.Errorf("got %q in %s", got, s.Path())
	}
	must(t, put(s, "edge", "format", "2").Wait())
	must(t, s.Close())
	if err := s.Open(); err == nil || !strings.Contains(err.Error(), `format "2"`) {
		t.Errorf("a later format gave %v", err)
	}
	must(t, os.WriteFile(s.Path(), []byte(strings.Repeat("junk", 9000)), 0o600))
	if err := s.Open(); err == nil || !strings.Contains(err.Error(), s.Path()) {
		t.Errorf("junk gave %v", err)
	}
}

func TestAnEmptyFileIsRefusedAndAnUnfinishedOneIsNot(t *testing.T) {
	s := New(t.TempDir())
	must(t, os.WriteFile(s.Path()+".new123", nil, 0o600)) // as a crash during the first start leaves it
	must(t, s.Open())
	must(t, s.Close())
	must(t, os.Truncate(s.Path(), 0))
	if err := s.Open(); err == nil || !strings.Contains(err.Error(), "restore it from a backup") {
		t.Errorf("got %v", err)
	}
	must(t, os.Remove(s.Path()))
	must(t, s.Open())
	must(t, s.Close())
}

func TestAFileThatIsCutWhileOpenFailsEveryCallAndCloses(t *testing.T) {
	for _, size := range []int64{0, 4096, 16384} {
		for _, isForeseen := range []bool{true, false} {
			s := open(t, t.TempDir())
			must(t, put(s, "t", "k", strings.Repeat("v", 9000)).Wait())
			whole, err := os.ReadFile(s.Path())
			must(t, err)
			must(t, os.Truncate(s.Path(), size))
			if !isForeseen { // as if it was cut just after the check
				s.db.size.Store(0)
			}
			for range 3 {
				if err := put(s, "t", "k", "v").Wait(); !errors.Is(err, ErrDamaged) {
					t.Errorf("cut to %d, a change gave %v", size, err)
				}
			}
			must(t, s.Close())
			must(t, os.WriteFile(s.Path(), whole, 0o600))
			must(t, s.Open())
		}
	}
}

func TestLookingForATableKeepsNobodyOut(t *testing.T) {
	s := open(t, t.TempDir())
	must(t, put(s, "full", "k", "v").Wait())
	must(t, s.Update("empty", func(Table) error { return nil }).Wait())
	must(t, s.Close())
	for table, want := range map[string]bool{"full": true, "empty": false, "none": false} {
		if got, err := s.MayHave(table); got != want || err != nil {
			t.Errorf("%s: got %v, %v", table, got, err)
		}
	}
	open(t, s.dir)
}

func TestNobodyWaitsForEverForACommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, t.TempDir())
		hung := make(chan struct{})
		s.Update("t", func(Table) error {
			<-hung
			return nil
		})
		synctest.Wait()
		began := time.Now()
		queued := put(s, "t", "queued", "1")
		withdrawn := s.Apply("t", func(t Table) error { return t.Put([]byte("withdrawn"), []byte("1")) })
		if !errors.Is(withdrawn, ErrStalled) || errors.Is(withdrawn, ErrInDoubt) {
			t.Errorf("a change that was never begun gave %v", withdrawn)
		}
		if !errors.Is(queued.Wait(), ErrInDoubt) || !errors.Is(s.Close(), ErrStalled) || !s.Stalled() {
			t.Error("the store does not know that it hangs")
		}
		if took := time.Since(began); took != commitPatience {
			t.Errorf("all that took %v", took)
		}
		close(hung)
		synctest.Wait()
		must(t, put(s, "t", "later", "1").Wait())
		if got := dump(t, s, "t", ""); got != "later=1 queued=1 " || s.Stalled() {
			t.Errorf("the table has %q", got)
		}
	})
}
